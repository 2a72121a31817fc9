//! Photos, voice and files in a burst.

use crate::{
    fakes::{Platform, Post, model::refusal},
    stage::Stage,
};

fn png(width: u32) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(width, 8).write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

fn send_file(stage: &Stage<impl Platform>, name: &str, mime: &str, content: &[u8]) {
    stage.platform.post(Post { file: Some((name, mime, content)), ..Post::private(1, "") });
}

on_both_stores!(
    voice_is_transcribed_once_through_drops_and_a_restart,
    an_image_does_not_break_a_text_only_model
);

async fn voice_is_transcribed_once_through_drops_and_a_restart(mut stage: Stage<impl Platform>) {
    stage.set("transcription.name = 'whisper-1'");
    let bot = stage.start().await;
    stage.model.hold();
    send_file(&stage, "voice.ogg", "audio/ogg", b"OggS");
    stage.model.asked("the spoken words").await;
    send_file(&stage, "photo.png", "image/png", &png(8));
    stage.say("what do you think?");
    stage.model.asked("think").await;
    bot.kill().await;
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("the spoken words + [Sent an image] + what do you think?").await;
    assert!(stage.model.asked("think").await.to_string().contains("data:image/png;base64,"));
    assert_eq!(stage.model.state.get().transcripts, 1);
}

async fn an_image_does_not_break_a_text_only_model(stage: Stage<impl Platform>) {
    stage.model.script(|_, body| {
        body.to_string().contains("image_url").then(|| refusal(500, "image input is not supported"))
    });
    let _bot = stage.start().await;
    send_file(&stage, "photo.png", "image/png", &png(8));
    stage.hears("can't see images").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 3));
}

#[tokio::test]
async fn a_large_image_is_scaled_and_a_torn_one_is_named() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    stage.model.hold();
    send_file(&stage, "wide.png", "image/png", &png(4000));
    send_file(&stage, "torn.png", "image/png", &png(8)[..40]);
    stage.say("well?");
    assert!(stage.model.asked("well?").await.to_string().contains("data:image/jpeg;base64,"));
    stage.model.release();
    stage.hears("torn.png: I couldn't fetch or open it").await;
}

#[tokio::test]
async fn a_voice_message_waits_out_the_transcribers_outage() {
    let mut stage = Stage::telegram().await;
    stage.set("transcription.name = 'whisper-1'");
    stage.model.state.change(|calls| calls.transcriber_is_down = true);
    let _bot = stage.start().await;
    send_file(&stage, "voice.ogg", "audio/ogg", b"OggS");
    stage.model.state.until(|calls| calls.transcripts == 3).await;
    stage.model.state.change(|calls| calls.transcriber_is_down = false);
    stage.hears("the spoken words").await;
}

#[tokio::test]
async fn one_broken_image_does_not_blind_the_model() {
    let stage = Stage::telegram().await;
    stage.model.script(|number, _| {
        (number == 0).then(|| refusal(400, "You uploaded an unsupported image."))
    });
    let _bot = stage.start().await;
    send_file(&stage, "photo.png", "image/png", &png(8));
    stage.hears("[Sent an image]").await;
    stage.chat("and now?").await;
    assert!(stage.model.asked("and now?").await.to_string().contains("image_url"));
}

#[tokio::test]
async fn a_pdf_is_read_and_files_that_cannot_be_are_named() {
    let mut stage = Stage::telegram().await;
    stage.set("limits.file_megabytes = 1");
    let _bot = stage.start().await;
    stage.model.hold();
    send_file(&stage, "good.pdf", "application/pdf", &crate::files::pdf("", "Invoice 42"));
    send_file(&stage, "torn.pdf", "application/pdf", b"%PDF-1.4 and no more");
    send_file(&stage, "blank.pdf", "application/pdf", &crate::files::pdf("", ""));
    send_file(&stage, "huge.txt", "text/plain", &vec![b'x'; (1 << 20) + 1]);
    send_file(&stage, "program.bin", "application/octet-stream", b"\0\x01\x02");
    stage.say("well?");
    stage.model.asked("well?").await;
    stage.model.release();
    let reply = stage.hears("Invoice 42").await.text;
    for remark in [
        "torn.pdf: I couldn't fetch or open it",
        "blank.pdf: it has no text",
        "huge.txt: it is too large",
        "program.bin: I can't read",
    ] {
        assert!(reply.contains(remark), "{reply}");
    }
}

#[tokio::test]
async fn a_voice_message_without_words_is_named_as_such() {
    let mut stage = Stage::telegram().await;
    stage.set("transcription.name = 'whisper-1'");
    stage.model.state.change(|calls| calls.transcript = Some(" [BLANK_AUDIO]"));
    let _bot = stage.start().await;
    send_file(&stage, "voice.ogg", "audio/ogg", b"OggS");
    stage.hears("no words").await;
    assert_eq!(stage.model.calls(), 0);
}
