//! Asks the org, in as few calls as it takes, what the planner must know about many objects.

use downpour_salesforce::{Client, DeleteWindow, Describe, RecordId};
use foldhash::HashSet;

use super::tables::twin_settings;
use super::{Pass, Tables};
use crate::error::is_outage;
use crate::fetch::Volume;
use crate::plan::{Draft, Facts, LogAnswer, News, Plan};
use crate::selection::{Presence, Target};
use crate::watermark::{Covered, delete_window};
use crate::{Error, Result};

type Subject<'a> = (&'a Target, &'a Tables, &'a Describe);

impl Pass {
    /// One result for each object, in order.
    pub(super) async fn survey(
        &self,
        client: &Client,
        objects: &[Subject<'_>],
    ) -> Vec<Result<Plan>> {
        // The logs come before any row is read or counted: what they say of open transactions must
        // hold for everything that follows.
        let mut logs = self.delete_logs(client, objects).await;
        let instance = match logs
            .iter()
            .flatten()
            .map(covered)
            .fold(Covered::Unknown, Covered::or)
        {
            Covered::Unknown if !objects.is_empty() => self.borrow_covered(client).await,
            known => Ok(known),
        };
        let drafts = objects.iter().map(|(target, tables, describe)| {
            let settings = match tables.twin {
                Some(_) => twin_settings(&target.settings),
                None => target.settings.clone(),
            };
            Draft::new(
                client.org_id(),
                tables.working(),
                (*describe).clone(),
                settings,
            )
        });
        let drafts: Vec<Result<Draft>> = drafts.collect();
        let mut news = self
            .news(client, &drafts.iter().flatten().collect::<Vec<_>>())
            .await
            .into_iter();
        let with_news = |draft: Result<Draft>| Ok((draft?, news.next().expect("one each")?));
        let mut drafts: Vec<_> = drafts.into_iter().map(with_news).collect();
        self.add_later_deletes(client, &mut drafts, &mut logs).await;

        let plans = drafts.into_iter().zip(logs).map(|(draft, log)| {
            let (draft, news) = draft?;
            let covered = match log.as_ref().map(covered) {
                Some(own @ Covered::To(_)) => own,
                _ => instance.clone().map_err(Error::from)?,
            };
            let began = self.catalog.server_time;
            draft.plan(Facts {
                began,
                covered,
                log,
                news,
                repair: self.request.repair,
            })
        });
        plans.collect()
    }

    /// By getUpdated where that is asked for and the org obliges, and otherwise by a count.
    async fn news(
        &self,
        client: &Client,
        drafts: &[&Draft],
    ) -> Vec<downpour_salesforce::Result<News>> {
        let windows: Vec<Option<DeleteWindow>> = drafts
            .iter()
            .map(|draft| draft.update_window(self.catalog.server_time))
            .collect();
        let asked: Vec<DeleteWindow> = windows.iter().flatten().cloned().collect();
        let mut answers = client.updated_each(&asked).await.into_iter();
        let listed =
            |window: &Option<DeleteWindow>| -> Option<downpour_salesforce::Result<Vec<RecordId>>> {
                let answer = window.as_ref().and_then(|_| answers.next())?;
                Some(answer.map(|log| log.ids))
                    .filter(|answer| answer.as_ref().err().is_none_or(is_outage))
            };
        let listed: Vec<_> = windows.iter().map(listed).collect();
        let unlisted = drafts
            .iter()
            .zip(&listed)
            .filter(|(_, listed)| listed.is_none());
        let queries: Vec<_> = unlisted.map(|(draft, _)| draft.count_query()).collect();
        let mut counts = client.count_each(&queries).await.into_iter();
        let news = listed.into_iter().map(|listed| match listed {
            Some(ids) => ids.map(News::Listed),
            None => Volume::of(counts.next().expect("one each")).map(News::Counted),
        });
        news.collect()
    }

    /// getUpdated leaves out a row that was deleted after the log was read, so the log is read again.
    async fn add_later_deletes(
        &self,
        client: &Client,
        drafts: &mut [Result<(Draft, News)>],
        logs: &mut [Option<LogAnswer>],
    ) {
        let (mut windows, mut listed) = (Vec::new(), Vec::new());
        for (draft, answer) in drafts.iter_mut().zip(logs) {
            // Where the log could not be read, Ids are compared.
            if let (
                Ok((_, News::Listed(_))),
                Some(LogAnswer {
                    window,
                    log: Ok(log),
                }),
            ) = (&draft, answer)
            {
                windows.push(delete_window(
                    &window.object,
                    Some(window.start),
                    self.org_time(),
                ));
                listed.push((draft, log));
            }
        }
        for ((draft, log), later) in listed.into_iter().zip(client.deleted_each(&windows).await) {
            match later {
                Ok(mut later) => {
                    let known: HashSet<RecordId> = log.deleted.iter().map(|it| it.id).collect();
                    later.deleted.retain(|it| !known.contains(&it.id));
                    log.deleted.extend(later.deleted);
                }
                Err(error) if is_outage(&error) => *draft = Err(error.into()),
                // The next pass meets the same refusal, and compares Ids.
                Err(_) => {}
            }
        }
    }

    async fn delete_logs(
        &self,
        client: &Client,
        objects: &[Subject<'_>],
    ) -> Vec<Option<LogAnswer>> {
        let window = |(target, tables, _): &Subject<'_>| {
            let saved = tables.working().checkpoint();
            let start = saved.map(|saved| saved.deletes.start(target.settings.lookback));
            let has_log = target.presence
                == Presence::Queryable {
                    has_delete_log: true,
                };
            has_log.then(|| delete_window(&target.object, start, self.catalog.server_time))
        };
        let windows: Vec<Option<DeleteWindow>> = objects.iter().map(window).collect();
        let asked: Vec<DeleteWindow> = windows.iter().flatten().cloned().collect();
        let mut logs = client.deleted_each(&asked).await.into_iter();
        let answer = |window: Option<DeleteWindow>| {
            Some(LogAnswer {
                window: window?,
                log: logs.next()?,
            })
        };
        windows.into_iter().map(answer).collect()
    }

    /// Open transactions are the instance's, so any object's delete log tells of them.
    async fn borrow_covered(&self, client: &Client) -> downpour_salesforce::Result<Covered> {
        let logged = self
            .catalog
            .objects
            .iter()
            .filter(|object| object.replicateable && object.queryable);
        // Users are never deleted, so their log is short and never purged.
        let Some(lender) =
            logged.min_by_key(|object| (object.name.as_str() != "User", object.deletable))
        else {
            return Ok(Covered::Unknown);
        };
        let window = delete_window(&lender.name, None, self.catalog.server_time);
        match client
            .deleted_each(std::slice::from_ref(&window))
            .await
            .pop()
        {
            Some(Ok(log)) => Ok(Covered::of(&window, &log)),
            // Going on without an answer that could have been had might lose a late commit.
            Some(Err(error)) if is_outage(&error) => Err(error),
            _ => Ok(Covered::Unknown),
        }
    }
}

fn covered(answer: &LogAnswer) -> Covered {
    let log = answer.log.as_ref();
    log.map_or(Covered::Unknown, |log| Covered::of(&answer.window, log))
}
