//! Keeps an object's derived tables in step with its pass.

use super::Pass;
use crate::checkpoint::Checkpoint;
use crate::derived::{Derived, Form, Kind};
use crate::ledger::Ledger;
use crate::selection::Target;
use crate::{Activity, Event, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// Before a pass writes, and each time that it has saved: a version that is replaced before
    /// it has been taken would be lost.
    Midway,
    /// With `rechecks_all`, every row of a derived table is compared with the tracked one.
    End { rechecks_all: bool },
}

impl Pass {
    pub(super) async fn derive(
        &self,
        target: &Target,
        ledger: &mut Ledger,
        moment: Moment,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let (settings, is_end) = (&target.settings, moment != Moment::Midway);
        let is_due =
            |saved: &&Checkpoint| saved.has_history || settings.history || settings.is_derived();
        let Some(saved) = ledger.committed().filter(is_due).cloned() else {
            return Ok(());
        };
        if saved.has_history && !settings.history && is_end {
            let form = Form::history(&saved.shape, settings)?;
            let mut history = self
                .open_derived(target, form, ledger, &saved, notices)
                .await?;
            history.retire().await?;
            tidy(&mut history, target).await;
        }
        let forms = match Form::wanted(&saved.shape, settings) {
            // The settings name a column that this pass is yet to add.
            Err(_) if moment == Moment::Midway => return Ok(()),
            forms => forms?,
        };
        // Who wins a key is not known until every row is there.
        let is_due =
            |form: &Form| form.kind.keeps_versions() || (is_end && saved.complete_to.is_some());
        for form in forms.into_iter().filter(is_due) {
            let is_history = form.kind == Kind::History;
            let mut derived = self
                .open_derived(target, form, ledger, &saved, notices)
                .await?;
            if is_end {
                let (activity, expected_rows) = (Activity::Derive, None);
                self.observe(
                    target,
                    Event::Began {
                        activity,
                        expected_rows,
                    },
                );
            }
            let rechecks_all = moment == Moment::End { rechecks_all: true };
            derived
                .catch_up(ledger.table.as_mut(), rechecks_all)
                .await?;
            if is_end {
                tidy(&mut derived, target).await;
            }
            if !is_history {
                ledger.shown = derived.into_shown();
            }
        }
        Ok(())
    }

    /// A rival may have taken both tables further. Converting the derived one back to our older
    /// shape would destroy values, such as hashes, that its old versions hold nowhere else.
    async fn open_derived<'a>(
        &'a self,
        target: &'a Target,
        form: Form,
        ledger: &Ledger,
        saved: &Checkpoint,
        notices: &mut Vec<String>,
    ) -> Result<Derived<'a>> {
        let mut derived = Derived::open(&self.engine, target, form, saved).await?;
        if derived.may_be_ahead() {
            ledger.confirm_latest(&target.settings.storage).await?;
        }
        notices.extend(derived.set_aside().await?);
        Ok(derived)
    }
}

async fn tidy(derived: &mut Derived<'_>, target: &Target) {
    if let Err(error) = derived.maintain().await {
        tracing::info!("{}: housekeeping is put off: {error}", target.object);
    }
}
