//! People's files, and ours.

use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde_json::{Value, json};
use url::Url;

use super::{
    WhatsApp,
    graph::{self, GraphError},
};
use crate::{
    net,
    platform::{DownloadError, File},
    support::time::MINUTE,
};

const FILE_HOST: &str = "lookaside.fbsbx.com";
const LARGEST_IMAGE: usize = 5_000_000;

/// The reference is the file's id. Its address lasts only minutes, so after a 404 that is asked for again.
pub async fn download(
    whatsapp: &WhatsApp,
    id: &str,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    let fetch = async || {
        let file = graph::read(whatsapp.api.get(id).await)
            .map_err(|error| DownloadError::Failed(error.to_string()))?;
        // The token goes with the request.
        let is_whatsapps = |url: &Url| {
            (url.scheme() == "https" && url.host_str() == Some(FILE_HOST))
                || url.origin() == whatsapp.config.api_url.0.origin()
        };
        let url = file["url"].as_str().and_then(|url| url.parse().ok()).filter(is_whatsapps);
        let url = url.ok_or(DownloadError::Failed("the file is not on WhatsApp".into()))?;
        Ok::<_, DownloadError>(whatsapp.api.request_to(Method::GET, url.as_str())?.send().await)
    };
    let answer = match fetch().await? {
        Ok(response) if response.status() == 404 => fetch().await?,
        answer => answer,
    };
    net::read_download(answer, limit).await
}

/// Uploads the file, and returns the kind and content of the message that sends it.
pub async fn upload(
    whatsapp: &WhatsApp,
    File { name, bytes, caption, .. }: File<'_>,
) -> Result<(&'static str, Value), GraphError> {
    let unknown =
        if str::from_utf8(bytes).is_ok() { "text/plain" } else { "application/octet-stream" };
    let mime = infer::get(bytes).map_or(unknown, |kind| kind.mime_type());
    let file = Part::bytes(bytes.to_vec())
        .file_name(name.to_owned())
        .mime_str(mime)
        .map_err(|_| GraphError::Refused("the file's type".into()))?;
    let form =
        Form::new().text("messaging_product", "whatsapp").text("type", mime).part("file", file);
    let path = format!("{}/media", whatsapp.config.number);
    let uploaded = graph::read(
        whatsapp
            .api
            .call(Method::POST, &path, |request| request.multipart(form).timeout(MINUTE * 2))
            .await,
    )?;
    let mut content = json!({ "id": uploaded["id"] });
    if !caption.is_empty() {
        content["caption"] = caption.into();
    }
    if ["image/jpeg", "image/png"].contains(&mime) && bytes.len() <= LARGEST_IMAGE {
        return Ok(("image", content));
    }
    content["filename"] = name.into();
    Ok(("document", content))
}
