//! Each `hash_key`, kept unfetched until a command logs in.

use std::collections::HashMap;

use downpour_model::settings::{ObjectSettings, Settings};
use downpour_salesforce::Secret;

use super::reader::Section;
use super::secret::SecretSource;
use crate::failure::Result;

/// By object, in lower case; `None` is `[defaults]`.
#[derive(Default)]
pub struct HashKeys(HashMap<Option<String>, SecretSource>);

impl HashKeys {
    /// `[defaults]` must come first.
    pub fn read(
        &mut self,
        object: Option<&str>,
        section: &Section,
        settings: &ObjectSettings,
    ) -> Result<()> {
        if let Some(source) = section.read("hash_key", SecretSource::read)? {
            self.0.insert(object.map(str::to_lowercase), source);
        }
        match section.get("hash") {
            Some(hash) if !settings.transforms.hash.is_empty() && self.of(object).is_none() => {
                Err(hash.error(
                    "`hash` needs `hash_key`, or anyone could test guesses against the hashes",
                    "add hash_key = { env = \"HASH_KEY\" }, with a long random text that you keep",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Fetches the keys that are in use, each once.
    pub async fn fill(&self, settings: &mut Settings) -> Result<()> {
        let mut fetched = HashMap::new();
        let objects = settings.objects.iter_mut();
        let objects = objects.map(|(name, own)| (Some(name.as_str()), own));
        for (object, own) in objects.chain([(None, &mut settings.defaults)]) {
            let in_use = self.of(object).filter(|_| !own.transforms.hash.is_empty());
            let Some((owner, source)) = in_use else {
                continue;
            };
            if !fetched.contains_key(owner) {
                fetched.insert(owner, Secret::new(source.fetch().await?));
            }
            own.transforms.hash_key = fetched.get(owner).cloned();
        }
        Ok(())
    }

    fn of(&self, object: Option<&str>) -> Option<(&Option<String>, &SecretSource)> {
        let own = self.0.get_key_value(&object.map(str::to_lowercase));
        own.or(self.0.get_key_value(&None))
    }
}
