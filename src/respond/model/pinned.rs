//! The notes that are in every prompt.

use crate::{
    ids::NoteId,
    records::notes,
    settings::Settings,
    store::{Result, Tx},
    text::tokens,
};

#[derive(Default)]
pub struct Pinned {
    /// Each note's name and text.
    notes: Vec<(String, String)>,
    missing: Vec<String>,
}

impl Pinned {
    pub fn read(tx: &Tx, settings: &Settings) -> Result<Self> {
        let mut pinned = Self::default();
        for id in settings.notes.pinned.iter().filter_map(|name| NoteId::parse(name, &[]).ok()) {
            match notes::read(tx, &id)? {
                Some(note) => pinned.notes.push((id.name.0, note.text)),
                None => pinned.missing.push(id.name.0),
            }
        }
        Ok(pinned)
    }

    pub fn tokens(&self) -> i64 {
        self.notes.iter().map(|(_, text)| tokens::estimate(text)).sum()
    }

    /// For a prompt of `limit` tokens. A note is cut after a whole line, and the cut is marked.
    pub fn text(&self, limit: i64) -> String {
        let share = self.share(limit);
        let show = |(name, text): &(String, String)| match tokens::whole_lines(text, share) {
            whole if whole.len() == text.len() => format!("## {name}\n{text}"),
            start => format!(
                "## {name}\n{start}{}[The rest of this note did not fit. It goes on at offset {}.]",
                tokens::CUT,
                start.chars().count()
            ),
        };
        Vec::from_iter(self.notes.iter().map(show)).join("\n")
    }

    pub fn warnings(&self, settings: &Settings) -> Vec<String> {
        let share = self.share(settings.prompt_limit());
        let missing = self.missing.iter().map(|name| {
            format!("notes.pinned: there is no note {name}; write it with `lullbot notes put`")
        });
        let cut = self.notes.iter().filter(|(_, text)| tokens::estimate(text) > share).map(|(name, text)| {
            format!(
                "notes.pinned: {name} has about {} tokens and only {share} fit, so it is cut; move it to knowledge.folder, or raise model.context_tokens",
                tokens::estimate(text)
            )
        });
        missing.chain(cut).collect()
    }

    /// The most tokens of one note. They have half of the prompt, and what short ones leave goes to long ones.
    fn share(&self, limit: i64) -> i64 {
        let mut sizes: Vec<_> = self.notes.iter().map(|(_, text)| tokens::estimate(text)).collect();
        sizes.sort();
        let mut left = limit / 2;
        for (shorter, size) in sizes.iter().enumerate() {
            let even = left / (sizes.len() - shorter) as i64;
            if *size > even {
                return even;
            }
            left -= size;
        }
        limit / 2
    }
}
