//! A table with its checkpoint and its note: the only way that the engine saves its progress.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use downpour_destination::{
    self as destination, Column, Destination, Layout, Stored, Table, TableOptions,
};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Checkpoint, FORMAT, Saved};
use crate::derived::{DerivedCheckpoint, Kind};
use crate::schema::Shape;
use crate::watermark::{DAY, has_elapsed};
use crate::{Counts, Error, Outcome, Problem, Result};

/// Of a table that has one row for each Id.
pub(crate) struct Ledger {
    destination: Arc<dyn Destination>,
    name: String,
    pub place: Place,
    pub table: Box<dyn Table>,
    /// The visible table, where that is derived from this one.
    pub shown: Option<Shown>,
    /// The furthest checkpoint that the committed rows bear out.
    saved: Option<Checkpoint>,
    /// That of the commit which `saved` is true of.
    revision: Option<u64>,
    /// `saved` is in the note only.
    is_ahead: bool,
    last_run: Option<LastRun>,
    pub refusal: Option<Refusal>,
}

/// Why an object that was never loaded was skipped, so that it is not asked again in every pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// On the org's clock.
    pub at: DateTime<Utc>,
    pub words: String,
}

impl Refusal {
    pub fn holds(&self, now: DateTime<Utc>) -> bool {
        self.at <= now && !has_elapsed(DAY, self.at, now)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Visible,
    /// Behind a table that is derived from it.
    Hidden,
    /// Filled by a reload. It has no note of its own.
    Twin,
}

impl Place {
    fn hidden_name(self, table: &str) -> Option<String> {
        match self {
            Self::Visible => None,
            Self::Hidden => Some(format!("{table}.rows")),
            Self::Twin => Some(format!("{table}.reload")),
        }
    }
}

pub(crate) struct Shown {
    pub stored: Stored,
    pub saved: DerivedCheckpoint,
}

/// What is worth keeping but not worth a table version. Losing it costs only some repeated reading.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Note {
    format: u32,
    pub last_run: Option<LastRun>,
    /// Progress that changed no row, which holds only while the table stays at `revision`.
    ahead: Option<Checkpoint>,
    revision: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    pub object: String,
    /// When it ended, on the clock of the machine that ran it.
    pub at: DateTime<Utc>,
    pub outcome: Outcome,
    pub problem: Option<Problem>,
    #[serde(flatten)]
    pub counts: Counts,
    pub api_calls: u64,
}

impl Note {
    pub async fn read(destination: &dyn Destination, table: &str) -> Result<Self> {
        let bytes = destination.read_note(table).await?;
        let note = bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        Ok(note
            .filter(|note| note.format <= FORMAT)
            .unwrap_or_default())
    }

    pub async fn write(mut self, destination: &dyn Destination, table: &str) -> Result<()> {
        self.format = FORMAT;
        let bytes = serde_json::to_vec(&self).expect("plain data");
        Ok(destination.write_note(table, bytes.into()).await?)
    }
}

/// What stands under a table's name.
pub(crate) enum Opened {
    Rows(Box<Ledger>),
    /// The errors or the history of an object.
    Companion {
        of: String,
    },
}

impl Ledger {
    pub async fn open(
        destination: &Arc<dyn Destination>,
        name: &str,
        options: &TableOptions,
    ) -> Result<Self> {
        match Self::inspect(destination, name, options).await? {
            Opened::Rows(ledger) => Ok(*ledger),
            Opened::Companion { of } => Err(Error::needs_operator(
                format!(
                    "`{}` holds the errors or the history of {of}",
                    destination.location(name)
                ),
                "give the object another `table` name",
            )),
        }
    }

    /// Finds the rows wherever they are tracked.
    pub async fn inspect(
        destination: &Arc<dyn Destination>,
        name: &str,
        options: &TableOptions,
    ) -> Result<Opened> {
        let visible = destination.open(name, options).await?;
        let location = destination.location(name);
        let saved = visible
            .stored()
            .map(|stored| Saved::parse(&stored.checkpoint, &location))
            .transpose()?;
        let mut ledger = Self::over(destination, name, Place::Visible, visible);
        match saved {
            Some(Saved::Rows(checkpoint)) => ledger.saved = Some(*checkpoint),
            Some(Saved::Errors { object, .. }) => {
                return Ok(Opened::Companion {
                    of: object.to_string(),
                });
            }
            Some(Saved::Forgotten { .. }) => {
                return Err(destination::Error::Foreign { location }.into());
            }
            Some(Saved::SetAside(saved)) => {
                return Ok(Opened::Companion {
                    of: saved.object.to_string(),
                });
            }
            Some(Saved::Derived(saved)) if saved.form.kind == Kind::History => {
                return Ok(Opened::Companion {
                    of: saved.object.to_string(),
                });
            }
            Some(Saved::Derived(saved)) => {
                let stored = ledger.table.stored().expect("it has a checkpoint").clone();
                ledger = ledger.open_at(Place::Hidden, options).await?;
                ledger.shown = Some(Shown {
                    stored,
                    saved: *saved,
                });
            }
            // The first load of a derived table may not have reached the visible one yet.
            None => {
                let hidden = ledger.open_at(Place::Hidden, options).await?;
                if hidden.committed().is_some() {
                    ledger = hidden;
                }
            }
        }
        ledger.read_note().await?;
        Ok(Opened::Rows(Box::new(ledger)))
    }

    pub async fn read_note(&mut self) -> Result<()> {
        let note = Note::read(self.destination.as_ref(), &self.name).await?;
        (self.last_run, self.refusal) = (note.last_run, note.refusal);
        if note.ahead.is_some() && note.revision == self.revision {
            (self.saved, self.is_ahead) = (note.ahead, true);
        }
        Ok(())
    }

    /// Another table of the same object. One that holds something else has no checkpoint for us.
    pub async fn open_at(&self, place: Place, options: &TableOptions) -> Result<Self> {
        let table = match place.hidden_name(&self.name) {
            Some(hidden) => self.destination.open_hidden(&hidden).await?,
            None => self.destination.open(&self.name, options).await?,
        };
        let saved = table
            .stored()
            .map(|stored| Saved::parse(&stored.checkpoint, &self.location()))
            .transpose()?;
        let mut ledger = Self::over(&self.destination, &self.name, place, table);
        ledger.last_run.clone_from(&self.last_run);
        if let Some(Saved::Rows(checkpoint)) = saved {
            ledger.saved = Some(*checkpoint);
        }
        Ok(ledger)
    }

    /// Fails as stale if someone else has committed since this table was loaded.
    pub async fn confirm_latest(&self, options: &TableOptions) -> Result<()> {
        let revision = |ledger: &Self| ledger.table.stored().map(|stored| stored.revision);
        if revision(&self.open_at(self.place, options).await?) != revision(self) {
            let table = self.location();
            return Err(destination::Error::Stale { table }.into());
        }
        Ok(())
    }

    pub async fn discard(&self, place: Place) -> Result<()> {
        let hidden = place
            .hidden_name(&self.name)
            .expect("a visible table is never discarded");
        Ok(self.destination.discard_hidden(&hidden).await?)
    }

    fn over(
        destination: &Arc<dyn Destination>,
        name: &str,
        place: Place,
        table: Box<dyn Table>,
    ) -> Self {
        Self {
            destination: destination.clone(),
            name: name.into(),
            revision: table.stored().map(|stored| stored.revision),
            shown: None,
            saved: None,
            is_ahead: false,
            last_run: None,
            refusal: None,
            place,
            table,
        }
    }

    pub fn location(&self) -> String {
        self.destination.location(&self.name)
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.saved.as_ref()
    }

    /// The checkpoint of a table that exists. Before its first commit, a table has at most a note.
    pub fn committed(&self) -> Option<&Checkpoint> {
        self.table.stored().and(self.saved.as_ref())
    }

    pub fn last_run(&self) -> Option<&LastRun> {
        self.last_run.as_ref()
    }

    pub fn rows(&self) -> u64 {
        self.table.stored().map_or(0, |stored| stored.rows)
    }

    /// The table that readers see.
    pub fn visible(&self) -> Option<&Stored> {
        match self.place {
            Place::Visible => self.table.stored(),
            _ => self.shown.as_ref().map(|shown| &shown.stored),
        }
    }

    pub fn visible_columns(&self) -> Vec<Column> {
        match (&self.shown, self.committed()) {
            (Some(shown), _) => shown.saved.columns(),
            (None, Some(saved)) if self.place == Place::Visible => saved.shape.columns(),
            _ => Vec::new(),
        }
    }

    pub fn visible_layout(&self) -> Option<&Layout> {
        self.visible().map(|stored| &stored.layout)
    }

    /// For readers, who see a derived table only as far as it has caught up.
    pub fn complete_to(&self) -> Option<DateTime<Utc>> {
        let saved = self.committed()?;
        match (self.place, &self.shown) {
            (Place::Hidden, None) => None,
            (Place::Hidden, Some(shown)) if shown.saved.is_behind(saved) => shown.saved.complete_to,
            _ => saved.complete_to,
        }
    }

    /// Commits what is staged together with `checkpoint`.
    pub async fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let saved = Saved::Rows(Box::new(checkpoint.clone()));
        commit(self.table.as_mut(), &saved).await?;
        (self.saved, self.is_ahead) = (Some(checkpoint.clone()), false);
        self.revision = self.table.stored().map(|stored| stored.revision);
        Ok(())
    }

    /// Takes a checkpoint that the committed rows already bear out. The next note carries it.
    pub async fn advance(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if self.place == Place::Twin {
            return self.commit(checkpoint).await;
        }
        (self.saved, self.is_ahead) = (Some(checkpoint.clone()), true);
        Ok(())
    }

    /// Notes the fields that `shape` adds, so that their error entries can be found even if the
    /// shape is never committed.
    pub async fn await_fields(&mut self, shape: &Shape) -> Result<()> {
        let Some(mut saved) = self.committed().cloned() else {
            return Ok(());
        };
        let names = shape.fields.iter().map(|field| &field.column.name);
        let new: Vec<String> = names
            .filter(|name| saved.shape.field(name).is_none())
            .cloned()
            .collect();
        if new.is_empty() {
            return Ok(());
        }
        saved.shape.awaited.extend(new);
        self.advance(&saved).await?;
        self.write_note(None).await
    }

    pub async fn write_note(&mut self, last_run: Option<LastRun>) -> Result<()> {
        if self.place == Place::Twin {
            return Ok(());
        }
        self.last_run = last_run.or(self.last_run.take());
        let note = Note {
            format: FORMAT,
            last_run: self.last_run.clone(),
            ahead: self.saved.clone().filter(|_| self.is_ahead),
            revision: self.revision,
            refusal: self.refusal.clone(),
        };
        note.write(self.destination.as_ref(), &self.name).await
    }
}

pub(crate) async fn commit(table: &mut dyn Table, saved: &Saved) -> Result<()> {
    let bytes = saved.to_bytes();
    let before = table.stored().map(|stored| stored.checkpoint.clone());
    match table.commit(bytes.clone()).await {
        // Perhaps only the reply was lost. Guessing would skip or repeat a batch, so let the table
        // say where it stands. If it stood there before, it says nothing.
        Err(unknown @ destination::Error::OutcomeUnknown { .. })
            if before.as_ref() != Some(&bytes) =>
        {
            let revision = table.stored().map(|stored| stored.revision);
            let stands = table.reload().await.is_ok()
                && table
                    .stored()
                    .is_some_and(|now| now.checkpoint == bytes && Some(now.revision) != revision);
            if stands { Ok(()) } else { Err(unknown.into()) }
        }
        outcome => Ok(outcome?),
    }
}
