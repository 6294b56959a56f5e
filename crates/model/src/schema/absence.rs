//! What it means when an object's row is gone and no delete log lists it.

use downpour_salesforce::Describe;

use crate::settings::Absent;

/// Records of what happened, which the org forgets after a time. So it does with any history.
const AGED_OUT: [&str; 6] = [
    "EventLogFile",
    "FieldHistoryArchive",
    "IdpEventLog",
    "LoginGeo",
    "LoginIp",
    "SetupAuditTrail",
];

/// Sessions, logs and queues, most of whose rows go within a day.
const SHORT_LIVED: [&str; 15] = [
    "ApexLog",
    "ApexTestQueueItem",
    "AsyncApexJob",
    "AuthSession",
    "BackgroundOperation",
    "CronJobDetail",
    "CronTrigger",
    "FlexQueueItem",
    "FlowInterview",
    "FlowRecordRelation",
    "OauthToken",
    "PendingServiceRouting",
    "ProcessInstanceWorkitem",
    "RecentlyViewed",
    "SessionPermSetActivation",
];

pub fn absence_policy(describe: &Describe, chosen: Absent) -> Absent {
    let name = describe.name.as_str();
    // Older API versions give no `associateEntityType`. A custom object's own name ends in `__c`.
    let is_a = |kind: &str| {
        describe.associate_entity_type.as_deref() == Some(kind) || name.ends_with(kind)
    };
    match chosen {
        Absent::Auto if AGED_OUT.contains(&name) || is_a("History") || is_a("EventLog") => {
            Absent::Keep
        }
        Absent::Auto if SHORT_LIVED.contains(&name) || is_a("Share") => Absent::Delete,
        Absent::Auto => Absent::Guard,
        chosen => chosen,
    }
}

/// A change of owner removes team members, often with no entry in the log.
pub fn logs_every_delete(describe: &Describe) -> bool {
    describe.replicateable && !describe.name.as_str().ends_with("TeamMember")
}
