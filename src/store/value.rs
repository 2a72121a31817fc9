//! The values that cross the seam, and how Rust types map to them.

use std::borrow::Cow;

use super::{Result, StoreError};

/// A NULL keeps its type, because PostgreSQL wants one for every parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Blob(Option<Cow<'a, [u8]>>),
}

impl Value<'_> {
    fn is_null(&self) -> bool {
        matches!(self, Self::Integer(None) | Self::Text(None) | Self::Blob(None))
    }
}

pub trait ToValue {
    const NULL: Value<'static>;
    fn to_value(&self) -> Value<'_>;
}

/// A type that is read from one column.
pub trait Column: Sized {
    fn from_value(value: Value<'static>) -> Option<Self>;
}

pub struct Row<'a>(pub(super) &'a mut dyn Iterator<Item = Value<'static>>);

/// A type that is read from the next columns of a row, in order.
pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        let misfit = || format!("a column does not hold a {}", std::any::type_name::<T>());
        row.0.next().and_then(T::from_value).ok_or_else(|| StoreError::Fault(misfit()))
    }
}

/// The whole row, for code that copies tables without knowing them.
impl FromRow for Vec<Value<'static>> {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok((&mut row.0).collect())
    }
}

macro_rules! params {
    ($($param:expr),* $(,)?) => { &[$($crate::store::ToValue::to_value(&$param)),*] };
}

/// Reads a struct from columns in the order of the listed fields.
macro_rules! from_row {
    ($name:ident: $($field:ident),* $(,)?) => {
        impl $crate::store::FromRow for $name {
            fn from_row(row: &mut $crate::store::Row) -> $crate::store::Result<Self> {
                Ok(Self { $($field: $crate::store::FromRow::from_row(row)?),* })
            }
        }
    };
}

macro_rules! newtype_column {
    ($name:ident, $inner:ty) => {
        impl $crate::store::ToValue for $name {
            const NULL: $crate::store::Value<'static> = <$inner as $crate::store::ToValue>::NULL;

            fn to_value(&self) -> $crate::store::Value<'_> {
                $crate::store::ToValue::to_value(&self.0)
            }
        }

        impl $crate::store::Column for $name {
            fn from_value(value: $crate::store::Value<'static>) -> Option<Self> {
                <$inner as $crate::store::Column>::from_value(value).map(Self)
            }
        }
    };
}

/// Stores an enum by the names that `strum` gives it.
macro_rules! text_column {
    ($name:ident) => {
        impl $crate::store::ToValue for $name {
            const NULL: $crate::store::Value<'static> = $crate::store::Value::Text(None);

            fn to_value(&self) -> $crate::store::Value<'_> {
                $crate::store::Value::Text(Some(<&'static str>::from(self).into()))
            }
        }

        impl $crate::store::Column for $name {
            fn from_value(value: $crate::store::Value<'static>) -> Option<Self> {
                <String as $crate::store::Column>::from_value(value)?.parse().ok()
            }
        }
    };
}

macro_rules! json_column {
    ($name:ident) => {
        impl $crate::store::ToValue for $name {
            const NULL: $crate::store::Value<'static> = $crate::store::Value::Text(None);
            fn to_value(&self) -> $crate::store::Value<'_> {
                $crate::store::Value::Text(Some(serde_json::json!(self).to_string().into()))
            }
        }

        impl $crate::store::Column for $name {
            fn from_value(value: $crate::store::Value<'static>) -> Option<Self> {
                serde_json::from_str(&<String as $crate::store::Column>::from_value(value)?).ok()
            }
        }
    };
}

pub(crate) use from_row;
pub(crate) use json_column;
pub(crate) use newtype_column;
pub(crate) use params;
pub(crate) use text_column;

macro_rules! to_values {
    ($($type:ty => $variant:ident, $convert:expr;)*) => {$(
        impl ToValue for $type {
            const NULL: Value<'static> = Value::$variant(None);

            fn to_value(&self) -> Value<'_> {
                Value::$variant(Some($convert(self)))
            }
        }
    )*};
}

to_values! {
    i64 => Integer, |n: &i64| *n;
    u32 => Integer, |n: &u32| i64::from(*n);
    bool => Integer, |flag: &bool| i64::from(*flag);
    str => Text, without_nul;
    String => Text, without_nul;
    Vec<u8> => Blob, Cow::from;
}

/// PostgreSQL's text cannot hold NUL, and both stores must behave alike.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    const NULL: Value<'static> = T::NULL;

    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    const NULL: Value<'static> = T::NULL;

    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(T::NULL, T::to_value)
    }
}

macro_rules! columns {
    ($($type:ty => $variant:ident, $convert:expr;)*) => {$(
        impl Column for $type {
            fn from_value(value: Value<'static>) -> Option<Self> {
                let Value::$variant(inner) = value else { return None };
                inner.and_then($convert)
            }
        }
    )*};
}

columns! {
    i64 => Integer, Some;
    u32 => Integer, |n| n.try_into().ok();
    bool => Integer, |n| Some(n != 0);
    String => Text, |text| Some(text.into_owned());
    Vec<u8> => Blob, |bytes| Some(bytes.into_owned());
}

impl<T: Column> Column for Option<T> {
    fn from_value(value: Value<'static>) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! tuples {
    ($(($($item:ident),*))*) => {$(
        impl<$($item: FromRow),*> FromRow for ($($item,)*) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($($item::from_row(row)?,)*))
            }
        }
    )*};
}

tuples! { (A, B) (A, B, C) (A, B, C, D) }
