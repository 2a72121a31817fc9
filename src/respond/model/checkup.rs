//! A turn with all that a real one may have, for finding out what a server takes.

use super::{
    prompt::{ABOUT_NOTES, INSTRUCTIONS},
    tools::notes::TOOLS,
};
use crate::{
    model::{Definition, Meter, Model, ModelError, PromptMessage, RefusedAbility, Request},
    settings::{Settings, ToolKinds},
};

pub async fn run(
    model: &dyn Model,
    name: &str,
    settings: &Settings,
    of_servers: &[Definition],
) -> Result<Vec<RefusedAbility>, ModelError> {
    let mut png = std::io::Cursor::new(Vec::new());
    let picture = image::RgbImage::from_pixel(64, 64, [200, 30, 30].into());
    let drawn = picture.write_to(&mut png, image::ImageFormat::Png);
    let images = drawn.iter().map(|()| png.get_ref().as_slice().into()).collect();
    let messages = [
        PromptMessage::System(format!(
            "{}\n{INSTRUCTIONS}",
            settings.persona.as_deref().unwrap_or_default()
        )),
        PromptMessage::User {
            text: "Reply with the one word OK.".into(),
            images,
            aside: String::new(),
        },
    ];
    let tools = [TOOLS.as_slice(), of_servers].concat();
    let mut request = Request::plain(name, &messages);
    // The notes' tools stand for all of the bot's own.
    if settings.tool_kinds() != ToolKinds::default() {
        (request.tools, request.about_tools) = (&tools, ABOUT_NOTES);
    }
    let completion = model.complete(&request, &Meter::default()).await?;
    match completion.text.is_empty() && completion.calls.is_empty() {
        true => Err(super::converse::emptiness(completion.ending)),
        false => Ok(completion.losses),
    }
}
