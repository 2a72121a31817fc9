//! Serves HTTP with deadlines. `axum::serve` has none, and keeps a half-sent request for ever.

use std::{convert::Infallible, io, time::Duration};

use axum::{Router, body::Body, extract::Request};
use futures_util::{StreamExt, stream};
use hyper::{body::Incoming, server::conn::http1};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::{Instant, timeout_at},
};

/// For a request's head, counted from the connection's last request, and again for its body.
const DEADLINE: Duration = Duration::from_secs(15);

pub async fn serve(mut listener: TcpListener, app: Router) -> Infallible {
    loop {
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        tokio::spawn(serve_connection(socket, app.clone()));
    }
}

async fn serve_connection(socket: impl AsyncRead + AsyncWrite + Unpin, app: Router) {
    let service = tower::ServiceExt::map_request(app, with_deadline);
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(DEADLINE);
    let _ = server.serve_connection(TokioIo::new(socket), TowerToHyperService::new(service)).await;
}

fn with_deadline(request: Request<Incoming>) -> Request {
    let deadline = Instant::now() + DEADLINE;
    request.map(|body| {
        Body::from_stream(stream::try_unfold(
            Body::new(body).into_data_stream(),
            move |mut chunks| async move {
                let chunk = timeout_at(deadline, chunks.next()).await?;
                io::Result::Ok(
                    chunk.transpose().map_err(io::Error::other)?.map(|chunk| (chunk, chunks)),
                )
            },
        ))
    })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_stalls_is_closed() {
        for sent in [
            "",
            "GET / HTTP/1.1\r\n",
            "GET / HTTP/1.1\r\n\r\n",
            "POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf",
        ] {
            let (mut client, socket) = tokio::io::duplex(4096);
            tokio::spawn(serve_connection(
                socket,
                Router::new().fallback(async |body: String| body),
            ));
            client.write_all(sent.as_bytes()).await.unwrap();
            let began = Instant::now();
            timeout_at(began + DEADLINE * 4, client.read_to_end(&mut Vec::new()))
                .await
                .unwrap()
                .unwrap();
            assert_eq!(began.elapsed().as_secs(), DEADLINE.as_secs(), "{sent:?}");
        }
    }
}
