//! What a server's errors mean: whether a call may have acted, and what an owner can do about a
//! server that does not connect.

use rmcp::{
    ErrorData, service::ClientInitializeError,
    transport::streamable_http_client::StreamableHttpError,
};

use super::CallResult;
use crate::net;

type HttpError = StreamableHttpError<reqwest::Error>;

/// The tool, or a gateway, broke off at a point where the action may have gone through.
const CUT_OFF: [&str; 23] = [
    "timeout",
    "timed out",
    "timedout",
    "time-out",
    "deadline exceeded",
    "deadline_exceeded",
    "econnreset",
    "socket hang up",
    "broken pipe",
    "connection closed",
    "connection reset",
    "connection aborted",
    "server disconnected",
    "operation was aborted",
    "bad gateway",
    "internal server error",
    "status code 50",
    "status 50",
    "http 50",
    "server error '50",
    "service unavailable",
    "fetch failed",
    "output validation",
];
/// The arguments were refused before the tool ran. One of them may be named "timeout".
const INVALID_ARGUMENTS: [&str; 4] =
    ["input validation", "validation error for", "invalid argument", "invalid param"];
const LOST_SESSION: [&str; 5] = [
    "no valid session",
    "missing session id",
    "session not found",
    "invalid session id",
    "server not initialized",
];

/// Sorts a result that has `isError`.
pub fn of_error_result(text: String) -> CallResult {
    let words = text.trim().to_lowercase();
    if says(&words, &INVALID_ARGUMENTS) && !words.contains("output") {
        CallResult::Failed(text)
    } else if says(&words, &CUT_OFF) {
        CallResult::Unknown("its server reported a timeout or a broken connection".into())
    } else if is_masked_crash(&words) {
        CallResult::Unknown("the tool crashed, and its server does not say where".into())
    } else {
        CallResult::Failed(text)
    }
}

/// Sorts a JSON-RPC error. `message` is the error's own, without secrets.
pub fn of_protocol_error(error: &ErrorData, message: String) -> CallResult {
    const REQUEST_TIMEOUT: i32 = -32001;
    const INVALID_PARAMS: i32 = -32602;
    const INTERNAL_ERROR: i32 = -32603;
    let words = message.to_lowercase();
    match error.code.0 {
        _ if says(&words, &LOST_SESSION)
            && !says(&words, &CUT_OFF)
            && error.code.0 != INTERNAL_ERROR =>
        {
            CallResult::Unsent("its server has restarted".into())
        }
        REQUEST_TIMEOUT => CallResult::Unknown("its server gave up waiting for the result".into()),
        INVALID_PARAMS => CallResult::Failed(message),
        _ => of_error_result(message),
    }
}

/// The SDKs hide an unplanned exception behind fixed words. A deliberate refusal has a reason after them.
fn is_masked_crash(words: &str) -> bool {
    let after = ["error executing tool ", "error calling tool "]
        .iter()
        .find_map(|start| words.strip_prefix(start));
    after.is_some_and(|name| !name.contains(' ')) || words.trim_end_matches('.') == "internal error"
}

fn says(words: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| words.contains(sign))
}

/// Whether the request failed before the server could run it: no connection, or a 4xx status.
pub fn never_ran(error: &(dyn std::error::Error + Send + Sync + 'static)) -> bool {
    match error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) => error.is_connect(),
        Some(HttpError::SessionExpired) => true,
        other => other
            .and_then(status)
            .is_some_and(|status| (400..500).contains(&status) && status != 408),
    }
}

fn status(error: &HttpError) -> Option<u16> {
    match error {
        HttpError::AuthRequired(_) => Some(401),
        HttpError::InsufficientScope(_) => Some(403),
        HttpError::HttpStatus(_) | HttpError::UnexpectedServerResponse(_) => {
            error.to_string().split_once("HTTP ")?.1.get(..3)?.parse().ok()
        }
        _ => None,
    }
}

/// The cause of a failed handshake, with its remedy.
pub fn explain(error: &ClientInitializeError) -> String {
    let transport = match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => return explain(fallback),
        ClientInitializeError::TransportError { error, .. } => error.error.downcast_ref::<HttpError>(),
        ClientInitializeError::ConnectionClosed(_) => None,
        ClientInitializeError::JsonRpcError(error) => {
            return format!("it refused the handshake ({}); check its address and its `headers`", error.message);
        }
        _ => return "its answer to the handshake is not MCP that the bot knows; check `command` or `url`, or upgrade the server".into(),
    };
    match transport.map(|error| (error, status(error))) {
        None => "it ended before it answered; check `command` or `url`, `args` and `env`".into(),
        Some((HttpError::Client(error), _)) => {
            format!(
                "it cannot be reached ({}); check that it is running, and `url`",
                net::root_cause(error)
            )
        }
        Some((_, Some(status @ (401 | 403)))) => {
            format!(
                "it refused the bot ({status}); give it a valid token in `headers`. OAuth is not supported"
            )
        }
        Some((_, Some(status @ 300..=399))) => {
            format!("it redirects to another server ({status}); set `url` to the final address")
        }
        Some((_, Some(status @ 500..))) => format!("it answered {status}; see its own log"),
        Some((_, status)) => format!(
            "it does not answer in MCP{}; `url` must be its streamable HTTP address, which often ends in /mcp",
            status.map(|status| format!(" ({status})")).unwrap_or_default()
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_refusal_is_a_sure_failure() {
        for (text, is_in_doubt) in [
            ("Error executing tool book: the request timed out", true),
            ("connect ETIMEDOUT", true),
            ("Request failed with status code 504", true),
            ("Error executing tool book", true),
            ("Error executing tool book: ", true),
            ("Error calling tool 'book'", true),
            ("Error executing tool book: no table is free", false),
            ("Input validation error: 'timeout' is required", false),
            ("Error 5012: table 504 is taken", false),
            ("Timed out waiting for payment validation", true),
            ("Output validation error: no receipt", true),
            ("Server error '503 Service Unavailable' for url", true),
        ] {
            assert_eq!(
                matches!(of_error_result(text.into()), CallResult::Unknown(_)),
                is_in_doubt,
                "{text}"
            );
        }
        let lost = ErrorData::invalid_request("Bad Request: No valid session ID provided", None);
        assert!(matches!(
            of_protocol_error(&lost, lost.message.to_string()),
            CallResult::Unsent(_)
        ));
    }
}
