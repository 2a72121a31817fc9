//! The token. Programs send it in a header. A browser trades it for a cookie that can only read.

use axum::{
    Form,
    extract::Request,
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;

use super::{Admin, Problem, State, is_for_programs, pages};
use crate::{
    records::values,
    store::StoreError,
    support::{
        secret::Secret,
        time::{DAY, Time},
    },
};

const COOKIE: &str = "lullbot_session";

pub async fn require_token(admin: State, request: Request, next: Next) -> Response {
    let is_reading = [Method::GET, Method::HEAD].contains(request.method());
    // The API holds people's words.
    let is_open_to_a_browser =
        is_reading && (admin.settings.admin.show_text || !request.uri().path().starts_with("/api"));

    let agents_token = admin.settings.agent_token();
    let is_admitted = if has_bearer(&admin.token, request.headers()) {
        true
    } else if agents_token.is_some_and(|token| has_bearer(token, request.headers())) {
        if !is_for_agents(request.uri().path()) {
            let words =
                "agent.token opens only the shared notes, /api/turns and /api/conversations";
            return Problem(StatusCode::FORBIDDEN, words.into()).into_response();
        }
        true
    } else {
        match is_logged_in(&admin, request.headers()).await {
            Ok(is_logged_in) => is_logged_in && is_open_to_a_browser,
            Err(error) => return Problem::from(error).into_response(),
        }
    };
    if is_admitted {
        return next.run(request).await;
    }
    let refusal = (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]);
    match request.uri().path() {
        path if is_for_programs(path) => {
            (refusal.0, refusal.1, "send the header `Authorization: Bearer` with admin.token\n")
                .into_response()
        }
        _ => (
            refusal.0,
            refusal.1,
            pages::login(request.uri().path_and_query().map_or("/", |to| to.as_str()), false),
        )
            .into_response(),
    }
}

#[derive(Deserialize)]
pub struct Login {
    token: String,
    #[serde(default)]
    to: String,
}

pub async fn log_in(admin: State, Form(login): Form<Login>) -> Result<Response, Problem> {
    if !admin.token.matches(login.token.trim().as_bytes()) {
        return Ok((StatusCode::UNAUTHORIZED, pages::login(&login.to, true)).into_response());
    }
    let expiry = (Time::now() + DAY * 7).0.to_string();
    // Browsers take `//host` and `/\host` for another site.
    let is_ours = |to: &&str| {
        to.strip_prefix('/').is_some_and(|path| {
            !path.starts_with(['/', '\\']) && path.chars().all(|c| c.is_ascii_graphic())
        })
    };
    let to = Some(&*login.to).filter(is_ours).unwrap_or("/");
    let seal = seal(&admin, &expiry, &admin.store.report(values::last_logout).await?);
    Ok(set_cookie(&format!("{expiry}.{}", seal.expose()), "", to))
}

/// Ends every browser's session, since all of them stand for the one token.
pub async fn log_out(admin: State, headers: HeaderMap) -> Result<Response, Problem> {
    let end = async {
        match is_logged_in(&admin, &headers).await? {
            true => admin.store.write(values::note_logout).await,
            false => Ok(()),
        }
    };
    let failed = |error| {
        Problem(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("You are still logged in, since {error}. Try again."),
        )
    };
    end.await.map_err(failed).map(|()| set_cookie("", "; Max-Age=0", "/"))
}

fn set_cookie(value: &str, age: &str, to: &str) -> Response {
    let cookie = format!("{COOKIE}={value}; Path=/; HttpOnly; SameSite=Strict{age}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(to)).into_response()
}

/// Made from the token, so a session holds on every process and ends when the token changes.
fn seal(admin: &Admin, expiry: &str, last_logout: &str) -> Secret {
    admin.token.derive(&format!("session {expiry} {last_logout}"))
}

fn is_for_agents(path: &str) -> bool {
    path == "/api/notes/shared"
        || ["/api/notes/shared/", "/api/turns/", "/api/conversations/"]
            .iter()
            .any(|start| path.starts_with(start))
}

fn has_bearer(own: &Secret, headers: &HeaderMap) -> bool {
    let offered =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    offered.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && own.matches(token.trim().as_bytes())
    })
}

async fn is_logged_in(admin: &Admin, headers: &HeaderMap) -> Result<bool, StoreError> {
    let cookies = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|all| all.split(';'));
    let sessions = Vec::from_iter(cookies.filter_map(|cookie| {
        cookie.trim().strip_prefix(COOKIE)?.strip_prefix('=')?.split_once('.')
    }));
    if sessions.is_empty() {
        return Ok(false);
    }
    let last_logout = admin.store.report(values::last_logout).await?;
    Ok(sessions.into_iter().any(|(expiry, offered)| {
        seal(admin, expiry, &last_logout).matches(offered.as_bytes())
            && expiry.parse().is_ok_and(|expiry| Time(expiry) > Time::now())
    }))
}
