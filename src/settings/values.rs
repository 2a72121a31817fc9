//! Single values as owners write them. No error here repeats a value that may be a secret.

use std::{collections::BTreeMap, fmt, net::SocketAddr, path::PathBuf, time::Duration};

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use url::Url;

use crate::{
    ids::Subject,
    support::{secret::Secret, time::DAY},
};

/// Reads a value as text, quoted or not, and hands it to `parse`.
fn parsed<'de, D: Deserializer<'de>, T>(
    from: D,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write one value, in quotes")]
    enum Written {
        Text(String),
        Whole(i64),
        Fraction(f64),
    }
    let text = match Written::deserialize(from)? {
        Written::Text(text) => text,
        Written::Whole(number) => number.to_string(),
        Written::Fraction(number) => number.to_string(),
    };
    parse(text.trim()).map_err(D::Error::custom)
}

macro_rules! deserialize_with {
    ($($type:ty: $parse:expr;)*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                parsed(from, $parse)
            }
        }
    )*};
}

deserialize_with! {
    Secret: Secret::pasted;
    Subject: |text| Ok(Subject::as_written(text));
    Key: |text| if text.is_empty() { Ok(Key(None)) } else { Secret::pasted(text).map(|key| Key(Some(key))) };
    BaseUrl: str::parse;
    HttpUrl: str::parse;
    super::hours::Hours: str::parse;
    Database: Database::parse;
    Money: Money::parse;
    Window: |text| match text {
        "auto" => Ok(Window::Auto),
        _ => parse_duration(text).map(Window::Fixed).map_err(|fix| format!("{fix}, or \"auto\"")),
    };
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= DAY * 36_500 => Ok(duration),
        _ => Err(format!(
            "`{text}` is not a duration; write one such as \"1500ms\", \"10s\" or \"7d\""
        )),
    }
}

pub fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    parsed(from, parse_duration)
}

pub fn some_duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration(from).map(Some)
}

pub fn duration_or_never<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    parsed(from, |text| match text {
        "never" => Ok(None),
        _ => parse_duration(text).map(Some).map_err(|fix| format!("{fix}, or \"never\"")),
    })
}

/// Any of the values may be a key.
pub fn headers<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<BTreeMap<String, Secret>>, D::Error> {
    let headers = BTreeMap::<String, String>::deserialize(from)?.into_iter();
    Ok(Some(headers.map(|(name, value)| (name, Secret::exactly(value))).collect()))
}

pub fn time_zone<'de, D: Deserializer<'de>>(from: D) -> Result<Option<TimeZone>, D::Error> {
    parsed(from, |text| {
        let fix = |_| {
            format!("`{text}` is not a time zone; write one such as \"Asia/Bangkok\" or \"UTC\"")
        };
        TimeZone::get(text).map(Some).map_err(fix)
    })
}

pub fn listen_address<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SocketAddr>, D::Error> {
    parsed(from, |text| {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
        address
            .map(Some)
            .map_err(|_| "write an address and a port, such as \"127.0.0.1:8790\"".into())
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Auto,
    Fixed(Duration),
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Fixed(length) => write!(f, "{}ms", length.as_millis()),
        }
    }
}

/// An API key. An empty one means that the server needs none.
#[derive(Clone)]
pub struct Key(pub Option<Secret>);

/// The address of one route. It may hold a secret, and so is never shown.
#[derive(Clone)]
pub struct HttpUrl(pub Url);

impl std::str::FromStr for HttpUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.map(Self).ok_or("write a full address that starts with http:// or https://".into())
    }
}

/// An HTTP address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(pub Url);

impl BaseUrl {
    /// Without a trailing slash.
    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }
}

impl std::str::FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            HttpUrl(url) if url.password().is_some() || url.query().is_some() => {
                Err("leave the password or query out; a key has a setting of its own".into())
            }
            HttpUrl(url) => Ok(Self(url)),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Database {
    File(PathBuf),
    Server(Secret),
}

impl Database {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Secret::pasted(text).map(Self::Server),
            None if !text.is_empty() && !text.contains("password=") => Ok(Self::File(text.into())),
            _ => Err("write a file's path, or an address that starts with postgres://".into()),
        }
    }
}

/// Billionths of the owner's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub i64);

impl Money {
    fn parse(text: &str) -> Result<Self, String> {
        match text.parse::<f64>() {
            Ok(amount) if (0.0..=1e9).contains(&amount) => Ok(Self((amount * 1e9).round() as i64)),
            _ => Err("write an amount such as 2.50, without a currency sign".into()),
        }
    }

    /// Without prices a cost adds up to zero, which must not be shown as free.
    pub fn is_priced(self) -> bool {
        self > Self(0)
    }

    pub fn units(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl std::ops::Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let decimals = match self.0 {
            1..100_000 => 6,
            100_000..1_000_000_000 => 4,
            _ => 2,
        };
        write!(f, "{:.decimals$}", self.units())
    }
}

impl Serialize for Money {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.units().serialize(serializer)
    }
}
