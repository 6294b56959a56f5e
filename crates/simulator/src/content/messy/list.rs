//! A list of objects with the make-up of a real org's, for when no real list is at hand.

use super::super::awkward_objects::{as_in_salesforce, minimal};
use crate::Object;

const AREAS: &str = "Asset Billing Care Channel Claim Credit Delivery Event Field Fleet Grant Lease Loyalty \
    Order Partner Payment Policy Product Quote Route Service Shift Survey Territory Work";
/// Each has History, Share, Feed and ChangeEvent objects.
const TRACKED: &str = "Plan Request Contract Item Review";
const PLAIN: &str = "Line Note Step Rule Link Group Member Rate Term";
const NOT_REPLICATEABLE: &str =
    "Setting Config Mapping Template Status Type Layout Access Metric Usage";
const NOT_RETRIEVEABLE: &str = "Info View";
const NOT_QUERYABLE: &str = "Signal Result";
/// Standard objects that are awkward by their name alone.
const AWKWARD: &str = "AcceptedEventRelation CaseStatus ContractStatus PartnerRole RecentlyViewed Vote \
    ContentHubItem UserProfileFeed IdeaComment FlowVariableView FlowVersionView FeedRevision CronTrigger LoginIp \
    UserLogin LoginEvent ApiEvent ReportEvent UriEvent RecordActionHistory OpenActivity NoteAndAttachment Event \
    Profile UserRole Group GroupMember OpportunityHistory OpportunityShare OpportunityFeed CaseHistory ContactHistory";

pub(super) fn standard(name: &str) -> Object {
    let object = as_in_salesforce(minimal(name));
    match object.association() {
        Some(("Share", _)) => object.not_replicateable().not_restorable(),
        Some(("History" | "Feed", _)) => object.read_only(),
        _ if !object.fields.iter().any(|field| field.name == "IsDeleted") => {
            object.not_replicateable().read_only()
        }
        _ => object,
    }
}

pub(super) fn generated() -> Vec<Object> {
    let mut objects: Vec<_> = AWKWARD.split_whitespace().map(standard).collect();
    for area in AREAS.split_whitespace() {
        let each = |kinds: &'static str| {
            kinds
                .split_whitespace()
                .map(move |kind| standard(&format!("{area}_{kind}__c")))
        };
        for kind in TRACKED.split_whitespace() {
            let family = ["c", "History", "Share", "Feed", "ChangeEvent"];
            objects.extend(family.map(|ending| standard(&format!("{area}_{kind}__{ending}"))));
        }
        let setup = |object: Object| object.not_replicateable().read_only();
        objects.extend(each(PLAIN));
        objects.extend(each(NOT_REPLICATEABLE).map(setup));
        objects.extend(each(NOT_RETRIEVEABLE).map(|object| setup(object).not_retrieveable()));
        objects.extend(each(NOT_QUERYABLE).map(Object::not_queryable));
    }
    objects
}
