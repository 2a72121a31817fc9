pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database is locked by another program; close that program")]
    Locked,
    #[error("the database's disk is full; free some space")]
    Full,
    #[error("the database's disk failed a read or write ({0}); it may be full or failing")]
    Disk(String),
    #[error("the database is read-only ({0}); make its file and its folder writable")]
    ReadOnly(String),
    #[error("the database is corrupt or not a database ({0}); restore it from a backup")]
    Corrupt(String),
    #[error("the database server cannot be reached ({0})")]
    Unreachable(String),
    #[error(
        "the database has format {found}, from a newer lullbot; this one knows formats up to \
         {known}. Upgrade lullbot; the database was not changed"
    )]
    Newer { found: i64, known: i64 },
    #[error(
        "the database must be upgraded, which waits until nothing else has it open. Stop every \
         older lullbot that uses it, standbys included ({0}); the database was not changed"
    )]
    InUse(String),
    #[error("the database has no tables yet; start the bot first")]
    Empty,
    #[error("the database cannot be used: {0}")]
    Unusable(String),
    #[error("a database operation failed: {0}")]
    Fault(String),
}

impl StoreError {
    /// Whether the same transition may succeed later, once the cause is gone.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Fault(_))
    }

    /// Whether a start should wait for the cause to go, rather than end with the error.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::InUse(_)
                | Self::Locked
                | Self::Full
                | Self::Disk(_)
                | Self::ReadOnly(_)
                | Self::Unreachable(_)
        )
    }
}
