//! Downloads of the files that people attach.

use serenity::http::Route;

use super::{Discord, messages::DiscordMessage, rest::id};
use crate::{net, platform::DownloadError};

const CDN: [&str; 2] = ["cdn.discordapp.com", "media.discordapp.net"];

/// A file's address expires, but its message gives a new one.
pub async fn download(
    discord: &Discord,
    reference: &str,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    let [channel, message, file, url] = reference.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return Err(DownloadError::Failed("the file's reference is broken".into()));
    };
    let failure = match fetch(discord, url, limit).await {
        Err(failure @ DownloadError::Failed(_)) => failure,
        outcome => return outcome,
    };
    let route = Route::ChannelMessage { channel_id: id(channel), message_id: id(message) };
    let fresh = discord.rest.get::<DiscordMessage>(route).await.unwrap_or_default();
    let renewed = fresh.address_of_file(file).filter(|renewed| *renewed != url);
    fetch(discord, renewed.ok_or(failure)?, limit).await
}

async fn fetch(discord: &Discord, url: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
    let is_discords = |url: &url::Url| {
        let is_cdn =
            url.scheme() == "https" && url.host_str().is_some_and(|host| CDN.contains(&host));
        is_cdn || url.origin() == discord.config.api_url.0.origin()
    };
    let url: url::Url = url
        .parse()
        .ok()
        .filter(is_discords)
        .ok_or(DownloadError::Failed("the file is not on Discord".into()))?;
    let client = discord.files.get_or_init(|| net::client_without_redirects(url.as_str()).ok());
    net::download(
        client.as_ref().ok_or(DownloadError::Failed("no HTTP client".into()))?.get(url),
        limit,
    )
    .await
}
