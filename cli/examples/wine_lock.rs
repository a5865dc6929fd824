//! A Windows program for tests under Wine. It locks a folder as a writer does, says so, and ends when its input closes.

fn main() -> std::io::Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;
        options.share_mode(0).custom_flags(windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE);
    }
    let _lock = options.write(true).create_new(true).open(".pki-lock")?;
    std::io::Write::write_all(&mut std::io::stdout(), b"locked\n")?;
    std::io::read_to_string(std::io::stdin()).map(drop)
}
