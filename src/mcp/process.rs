//! A server's process. It gets none of our secrets, and ends with us however we end.

use std::{process::Stdio, sync::Arc};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::settings;

/// What programs need in order to run.
const INHERITED: [&str; 9] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// Waits for the end of its input, which comes when we close it or die. Then it ends the server's
/// whole process group, since `npx` and its like leave the real server to a grandchild.
const GUARD: &str = r#"read -r _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0""#;
const KEPT_OF_STDERR: usize = 2000;

pub struct Process {
    server: Child,
    guard: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
}

impl Process {
    pub fn start(
        settings: &settings::ToolServer,
    ) -> anyhow::Result<(Self, (ChildStdout, ChildStdin))> {
        let (command, folder) = (settings.command.as_deref().unwrap_or_default(), &settings.folder);
        let inherited =
            || INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let own = settings.env.iter().flatten().map(|(name, value)| (name, value.expose()));
        let program = if command.contains('/') {
            std::path::absolute(folder.join(command))?
        } else {
            command.into()
        };
        let mut server = Command::new(program);
        server
            .args(&settings.args)
            .env_clear()
            .envs(inherited())
            .envs(own)
            .current_dir(folder)
            .process_group(0);
        let server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let mut server = server
            .with_context(|| format!("`{command}` cannot be run (its arguments go in `args`)"))?;

        let mut guard = Command::new("/bin/sh");
        guard
            .args(["-c", GUARD, &server.id().context("it ended at once")?.to_string()])
            .env_clear()
            .envs(inherited());
        let guard = guard
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;

        let (mut errors, stderr) =
            (server.stderr.take().context("no pipe")?, Arc::<Mutex<Vec<u8>>>::default());
        let kept = stderr.clone();
        tokio::spawn(async move {
            let mut chunk = [0; 1024];
            while let Ok(read @ 1..) = errors.read(&mut chunk).await {
                let mut kept = kept.lock();
                kept.extend(&chunk[..read]);
                let surplus = kept.len().saturating_sub(KEPT_OF_STDERR);
                kept.drain(..surplus);
            }
        });
        let pipes = server.stdout.take().zip(server.stdin.take()).context("no pipe")?;
        Ok((Self { server, guard, stderr }, pipes))
    }

    /// Returns once it is gone, so that its successor is the only one. Gives its last line of errors.
    pub async fn end(mut self) -> String {
        // `wait` closes each one's input first.
        let _ = tokio::join!(self.guard.wait(), self.server.wait());
        let stderr = String::from_utf8_lossy(&self.stderr.lock()).into_owned();
        stderr.lines().rfind(|line| line.contains(char::is_alphabetic)).unwrap_or_default().into()
    }
}
