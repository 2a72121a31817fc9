//! How much one transaction may erase. SQLite overwrites what it deletes, and every turn waits
//! meanwhile, so the cost goes by bytes as well as by rows.

pub struct Batch {
    bytes_left: i64,
}

impl Batch {
    pub const ROWS: u32 = 200;
    const BYTES: i64 = 2 << 20;

    /// Erases rows, each given with its size, until the batch is full.
    pub fn erase<T, E>(
        &mut self,
        rows: Vec<(T, i64)>,
        erase: impl Fn(T) -> Result<(), E>,
    ) -> Result<(), E> {
        for (row, size) in rows {
            if self.is_full() {
                break;
            }
            self.bytes_left -= size + Self::BYTES / i64::from(Self::ROWS) + 1;
            erase(row)?;
        }
        Ok(())
    }

    /// [`Self::ROWS`] rows always fill it. So if it is not full, no row is left.
    pub fn is_full(&self) -> bool {
        self.bytes_left <= 0
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self { bytes_left: Self::BYTES }
    }
}
