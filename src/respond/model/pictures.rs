//! Puts the pictures that the model has named in their places in its answer.

use tokio::task::spawn_blocking;

use crate::{
    bot::{BotStore, FilledPhrase, Phrase},
    knowledge::{LARGEST_FILE, pictures},
    layout::Layout,
    media::image,
    records::lessons,
    render::pictures::{Stretch, is_picture, split},
};

const MOST_PICTURES: usize = 10;

/// Returns nothing for an answer that names none. Adds a remark on each that is left out.
pub async fn lay_out(
    store: &BotStore,
    answer: &str,
    remarks: &mut Vec<FilledPhrase>,
) -> Option<Layout> {
    let stretches = split(Some(answer).filter(|answer| answer.contains("!["))?);
    let (mut layout, mut text, mut named) = (Layout::default(), String::new(), 0);
    for stretch in stretches {
        let path = match stretch {
            Stretch::Markdown(markdown) => {
                text = if text.is_empty() { markdown } else { format!("{text}\n\n{markdown}") };
                continue;
            }
            Stretch::Picture(path) => path,
        };
        named += 1;
        if named > MOST_PICTURES {
            remarks.extend(
                (named == MOST_PICTURES + 1)
                    .then(|| Phrase::PicturesLeftOut.with("limit", MOST_PICTURES)),
            );
        } else if is_picture(&path)
            && let Some(bytes) = open(store, &path).await
        {
            layout.add_text(std::mem::take(&mut text).trim(), Vec::new());
            layout.add_file(&file_name(&path, &bytes), format!("![]({path})"), bytes);
        } else {
            remarks.push(Phrase::PictureMissing.with("name", path));
        }
    }
    layout.add_text(text.trim(), Vec::new());
    (named > 0).then_some(layout)
}

/// As a JPEG or PNG that every platform takes.
async fn open(store: &BotStore, path: &str) -> Option<Vec<u8>> {
    if let Some(id) = pictures::taught(path) {
        return store.read(move |tx, _| lessons::image_of(tx, id)).await.ok()?;
    }
    let (folder, path) = (store.bot.settings.knowledge.folder.clone()?, path.to_owned());
    let file =
        spawn_blocking(move || pictures::read(&folder, &path, LARGEST_FILE)).await.ok()??;
    image::prepare(file).await.ok()?.ok()
}

/// Scaling may have changed its format.
fn file_name(path: &str, bytes: &[u8]) -> String {
    let stem = std::path::Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
    format!("{stem}.{}", infer::get(bytes).map_or("jpg", |kind| kind.extension()))
}
