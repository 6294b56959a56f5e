//! PK chunking: the header that asks for it, the objects that have it, and where chunks start.

use std::collections::BTreeSet;

use crate::api::ApiError;
use crate::store::{Database, Row, TableId};
use crate::{Field, Id};

const DEFAULT_SIZE: usize = 100_000;
const LARGEST_SIZE: usize = 250_000;
const STANDARD_OBJECTS: &str = "Account AccountContactRelation AccountTeamMember AiVisitSummary Asset \
    AssignedResource Campaign CampaignMember CandidateAnswer Case CaseArticle CaseComment CaseRelatedIssue \
    ChangeRequest ChangeRequestRelatedIssue ChangeRequestRelatedItem Claim ClaimParticipant Contact \
    ContentDistribution ContentDocument ContentNote ContentVersion Contract ContractLineItem \
    ConversationDefinitionEventLog ConversationEntry ConversationReason ConversationReasonExcerpt \
    ConversationReasonGroup CustomerProperty EinsteinAnswerFeedback EmailMessage EngagementScore Entitlement \
    Event EventRelation FeedItem Incident IncidentRelatedItem Individual InsurancePolicy InsurancePolicyAsset \
    InsurancePolicyParticipant Lead LeadInsight LinkedArticle LiveChatTranscript LoginHistory \
    LoyaltyAggrPointExprLedger LoyaltyLedger LoyaltyMemberCurrency LoyaltyMemberTier LoyaltyPartnerProduct \
    LoyaltyProgramMbrPromotion LoyaltyProgramMember LoyaltyProgramPartner LoyaltyProgramPartnerLedger \
    MessagingSession MlRetrainingFeedback Note ObjectTerritory2Association Opportunity OpportunityContactRole \
    OpportunityHistory OpportunityLineItem OpportunitySplit OpportunityTeamMember Order OrderItem Pricebook2 \
    PricebookEntry Problem ProblemIncident ProblemRelatedItem Product2 ProductConsumed ProductRequired \
    QuickText Quote QuoteLineItem ReplyText ScoreIntelligence ServiceAppointment ServiceContract Task \
    TaskRelation TermDocumentFrequency TimeSheetEntry TransactionJournal User UserRole VoiceCall \
    VoiceCallRecording Voucher WebCart WorkloadUnit WorkOrder WorkOrderLineItem WorkPlan WorkPlanTemplate";

/// What a job's `Sforce-Enable-PKChunking` header asked for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Chunking {
    pub size: usize,
    pub start_row: Option<Id>,
    pub parent: Option<String>,
}

fn invalid(message: String) -> ApiError {
    ApiError::bad_request("InvalidJob", message)
}

impl Chunking {
    pub(super) fn read(header: Option<&str>) -> Result<Option<Self>, ApiError> {
        let Some(header) = header.filter(|header| !header.eq_ignore_ascii_case("false")) else {
            return Ok(None);
        };
        let mut chunking = Self {
            size: DEFAULT_SIZE,
            start_row: None,
            parent: None,
        };
        for item in header.split(';').map(str::trim) {
            match item.split_once('=') {
                None if item.is_empty() || item.eq_ignore_ascii_case("true") => {}
                Some(("chunkSize", size)) if let Ok(size @ 1..=LARGEST_SIZE) = size.parse() => {
                    chunking.size = size;
                }
                Some(("startRow", id)) if let Ok(id) = id.parse() => chunking.start_row = Some(id),
                Some(("parent", name)) => chunking.parent = Some(name.to_owned()),
                _ => {
                    return Err(invalid(format!(
                        "Invalid value in Sforce-Enable-PKChunking: {item}"
                    )));
                }
            }
        }
        Ok(Some(chunking))
    }

    pub(super) fn check(&self, db: &Database, table: TableId) -> Result<(), ApiError> {
        let object = &db.tables[table].object;
        let chunked_on = match (&self.parent, object.association()) {
            (None, _) => &object.name,
            (Some(given), Some(("Share" | "History", parent)))
                if given.eq_ignore_ascii_case(&parent) =>
            {
                given
            }
            (Some(given), _) => {
                return Err(invalid(format!(
                    "{given} is not the parent of {}",
                    object.name
                )));
            }
        };
        let supported = chunked_on.ends_with("__c")
            || STANDARD_OBJECTS
                .split_whitespace()
                .any(|name| name.eq_ignore_ascii_case(chunked_on));
        if supported {
            Ok(())
        } else {
            Err(ApiError::bad_request(
                "InvalidEntity",
                format!(
                    "Entity '{}' is not supported to use PKChunking.",
                    object.name
                ),
            ))
        }
    }

    /// Bounds follow every stored row, whatever the query leaves out, or else the parent's rows.
    pub(super) fn bounds<'a>(&self, db: &'a Database, table: TableId) -> Bounds<'a> {
        let parent = self.parent.as_deref();
        let fields = &db.tables[table].object.fields;
        let mut bounds = Bounds {
            db,
            table,
            link: parent.and_then(|parent| fields.iter().find(|field| field.points_at(parent))),
            starts: Vec::new(),
        };
        let mut keys: BTreeSet<_> = db.tables[table]
            .rows
            .values()
            .map(|row| bounds.key(row))
            .collect();
        if let Some(parent) = bounds.link.and(parent).and_then(|parent| db.find(parent)) {
            keys.extend(db.tables[parent].rows.keys());
        }
        let keys: Vec<_> = keys.range(self.start_row.unwrap_or(Id::MIN)..).collect();
        let sizes = if db.quirks.chunks_are_uneven {
            vec![self.size / 2, 0, self.size * 2, self.size]
        } else {
            vec![self.size]
        };
        let mut at = 0;
        for size in sizes.iter().cycle() {
            let Some(&&start) = keys.get(at) else { break };
            bounds.starts.push(start);
            at += size;
        }
        if keys.is_empty() && !db.quirks.no_rows_is_no_chunks {
            bounds.starts.push(Id::MAX);
        }
        bounds
    }
}

pub(super) struct Bounds<'a> {
    db: &'a Database,
    table: TableId,
    link: Option<&'a Field>,
    starts: Vec<Id>,
}

impl Bounds<'_> {
    pub fn chunks(&self) -> usize {
        self.starts.len()
    }

    /// None for a row before `startRow`.
    pub fn chunk_of(&self, row: &Row) -> Option<usize> {
        let key = self.key(row);
        self.starts
            .partition_point(|start| *start <= key)
            .checked_sub(1)
    }

    fn key(&self, row: &Row) -> Id {
        let parent = self
            .link
            .and_then(|link| self.db.view(self.table, row).cell(link).id());
        parent.unwrap_or(row.id)
    }
}
