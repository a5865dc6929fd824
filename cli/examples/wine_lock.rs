//! A Windows program for tests under Wine. It holds a file open, says so, and ends when its input closes.
//!
//! Without an argument it locks the current folder as a writer does. With one, it reads that file as a virus scanner might.

#[cfg(windows)]
fn main() -> std::io::Result<()> {
    use std::io::Write;
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_DELETE_ON_CLOSE, FILE_SHARE_READ};

    let mut options = std::fs::OpenOptions::new();
    let _held = match std::env::args_os().nth(1) {
        Some(path) => options.read(true).share_mode(FILE_SHARE_READ).open(path)?,
        None => options
            .write(true)
            .create_new(true)
            .share_mode(0)
            .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
            .open(".pki-lock")?,
    };
    std::io::stdout().write_all(b"locked\n")?;
    std::io::read_to_string(std::io::stdin()).map(drop)
}

#[cfg(not(windows))]
fn main() {}
