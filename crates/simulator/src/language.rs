//! The language of error messages. Codes, names and numbers are the same in all.

/// The user's language. The German wording is ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    German,
}

/// A longer phrase precedes any that it contains.
#[rustfmt::skip]
const GERMAN: [(&str, &str); 22] = [
    ("Implementation restriction", "Einschränkung der Implementierung"),
    ("requires a filter by a single Id on", "verlangt eine Bedingung mit genau einer ID für"),
    ("using the equals operator", "mit dem Gleichheitszeichen"),
    ("or multiple Id's using the IN operator", "oder mit mehreren IDs in einer Liste"),
    ("only allows security evaluation for non-admin users when LIMIT is specified and at most", "erlaubt ohne Administratorrechte nur Abfragen mit einer Obergrenze von höchstens"),
    ("a filter on a reified column is required", "eine Bedingung für eine dieser Spalten ist nötig"),
    ("does not support aggregate queries", "lässt sich nicht zählen oder zusammenfassen"),
    ("does not support queryMore(), use LIMIT to restrict the results to a single batch", "liefert keine Folgeseiten; begrenzen Sie das Ergebnis auf eine Seite"),
    ("does not support query", "lässt sich nicht abfragen"),
    ("does not support retrieve", "lässt sich nicht abrufen"),
    ("can not be filtered in a query call", "darf in keiner Bedingung stehen"),
    ("can not be sorted in a query call", "darf nicht zum Sortieren dienen"),
    ("No such column", "Unbekannte Spalte"),
    ("on entity", "im Objekt"),
    ("is not supported by the Bulk API", "steht für Massenabfragen nicht bereit"),
    ("is not supported", "wird nicht unterstützt"),
    ("is not replicable", "lässt sich nicht replizieren"),
    ("Your query request was running for too long.", "Ihre Abfrage lief zu lange."),
    ("Query is either selecting too many fields or the filter conditions are too complicated.", "Die Abfrage hat zu viele Felder oder zu verwickelte Bedingungen."),
    ("startDate before org replication enabled date", "Der Beginn liegt vor dem ältesten verfügbaren Eintrag"),
    ("startDate cannot be more than 30 days ago", "Der Beginn darf höchstens 30 Tage zurückliegen"),
    ("Session expired or invalid", "Sitzung abgelaufen oder ungültig"),
];

impl Language {
    pub(crate) fn translate(self, message: String) -> String {
        let phrases: &[_] = match self {
            Self::English => &[],
            Self::German => &GERMAN,
        };
        phrases
            .iter()
            .fold(message, |text, (english, own)| text.replace(english, own))
    }
}
