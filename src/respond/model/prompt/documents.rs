//! Where the owner's documents stand in a prompt.

use crate::knowledge::Excerpts;

const ABOUT_DOCUMENTS: &str = "Answer from them where they apply, and never invent a price or a fact that they lack. Where a passage has an address, give it as your source.";

/// What follows the instructions, and what goes before the question. A whole folder is the same in
/// every prompt, so it can be cached. Passages change with each turn, and so come last.
pub fn placed(excerpts: &Excerpts) -> (String, String) {
    if excerpts.is_whole {
        let documents = format!("\n\nThe owner's documents follow. {ABOUT_DOCUMENTS}\n{excerpts}");
        return (if excerpts.count() > 0 { documents } else { String::new() }, String::new());
    }
    let unread = if excerpts.is_still_reading {
        "[Some documents are still being read; they can be asked about in a moment]\n"
    } else {
        ""
    };
    let passages = match excerpts.count() {
        0 => unread.into(),
        _ => format!(
            "[Passages from the owner's documents, which the person does not see]\n{excerpts}[End of the passages]\n{unread}\n"
        ),
    };
    (
        format!(
            "\n\nA turn may come with passages from the owner's documents: only the best matches, so a list may be incomplete. {ABOUT_DOCUMENTS}"
        ),
        passages,
    )
}
