//! The Windows calls that neither the standard library nor a maintained crate offers. This is the only `unsafe` code.
//!
//! Accounts are named by the text form of their security identifier (SID), such as `S-1-5-18`.

#![expect(unsafe_code)]

use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, HandleOrInvalid, OwnedHandle};
use std::path::{Component, Path, Prefix};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    CompareObjectHandles, ERROR_ACCESS_DENIED, GENERIC_ALL, GENERIC_READ, GENERIC_WRITE, LocalFree,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo, SDDL_REVISION_1,
    SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACE_HEADER, ACL, DACL_SECURITY_INFORMATION, GetAce, GetSecurityDescriptorDacl,
    GetSecurityDescriptorOwner, GetTokenInformation, INHERIT_ONLY_ACE, OWNER_SECURITY_INFORMATION, PSID,
    SECURITY_ATTRIBUTES, SetKernelObjectSecurity, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_DATA, FILE_SHARE_DELETE,
    FILE_SHARE_READ, READ_CONTROL, SYNCHRONIZE, WRITE_DAC,
};
use windows_sys::Win32::System::Threading::{CreateEventExW, GetCurrentProcess, OpenEventW, OpenProcessToken};

/// A security descriptor: an owner and an access list. It is valid, and Windows allocated it.
pub(super) struct Security(*mut c_void);

impl Security {
    /// From the Security Descriptor Definition Language.
    pub(super) fn parse(text: &str) -> io::Result<Self> {
        let (text, mut descriptor) = (wide(text.as_ref())?, null_mut());
        // SAFETY: the text ends with a NUL.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor,
                null_mut(),
            )
        })?;
        Ok(Self(descriptor))
    }

    pub(super) fn of(file: &File) -> io::Result<Self> {
        let (parts, mut descriptor) = (OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, null_mut());
        let handle = file.as_raw_handle();
        // SAFETY: the handle is open, and the outputs that are null are optional.
        check_code(unsafe {
            GetSecurityInfo(
                handle,
                SE_FILE_OBJECT,
                parts,
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
                &mut descriptor,
            )
        })?;
        Ok(Self(descriptor))
    }

    /// Creates a file that has this from its first moment.
    pub(super) fn create_file(&self, path: &Path) -> io::Result<File> {
        let (path, attributes) = (wide_path(path)?, self.attributes());
        let (rights, sharing) = (GENERIC_WRITE | READ_CONTROL | WRITE_DAC, FILE_SHARE_READ | FILE_SHARE_DELETE);
        // SAFETY: the path ends with a NUL, and a new handle has no other owner.
        let handle = unsafe {
            let flags = FILE_FLAG_OPEN_REPARSE_POINT;
            HandleOrInvalid::from_raw_handle(CreateFileW(
                path.as_ptr(),
                rights,
                sharing,
                &attributes,
                CREATE_NEW,
                flags,
                null_mut(),
            ))
        };
        OwnedHandle::try_from(handle).map(File::from).map_err(|_| io::Error::last_os_error())
    }

    /// The same for a directory.
    pub(super) fn create_directory(&self, path: &Path) -> io::Result<()> {
        let (path, attributes) = (wide_path(path)?, self.attributes());
        // SAFETY: the path ends with a NUL.
        check(unsafe { CreateDirectoryW(path.as_ptr(), &attributes) })
    }

    /// Replaces a file's access list with this one. Unlike `SetSecurityInfo`, this call merges in nothing from above.
    pub(super) fn apply_to(&self, file: &File) -> io::Result<()> {
        // SAFETY: the handle is open, and the descriptor is valid.
        check(unsafe { SetKernelObjectSecurity(file.as_raw_handle(), DACL_SECURITY_INFORMATION, self.0) })
    }

    pub(super) fn owner(&self) -> io::Result<String> {
        let mut owner = null_mut();
        // SAFETY: the descriptor is valid, and the SID lies within it.
        unsafe {
            check(GetSecurityDescriptorOwner(self.0, &mut owner, &mut 0))?;
            account(owner)
        }
    }

    /// The accounts that the access list lets read. Without a list, everyone may.
    pub(super) fn readers(&self) -> io::Result<Option<Vec<String>>> {
        /// The two types of entry that allow access to a file, without and with a condition. They begin alike.
        const ALLOWING: [u8; 2] = [0, 9];
        let list = self.access_list()?;
        if list.is_null() {
            return Ok(None);
        }
        let mut readers = Vec::new();
        // SAFETY: the list and its entries lie within the descriptor, and an entry is read further than its header only
        // if that says what follows.
        unsafe {
            for index in 0..(*list).AceCount {
                let mut entry = null_mut();
                check(GetAce(list, index.into(), &mut entry))?;
                let (header, entry) = (*entry.cast::<ACE_HEADER>(), entry.cast::<ACCESS_ALLOWED_ACE>());
                let allows = ALLOWING.contains(&header.AceType) && u32::from(header.AceFlags) & INHERIT_ONLY_ACE == 0;
                if allows && (*entry).Mask & (FILE_READ_DATA | GENERIC_READ | GENERIC_ALL) != 0 {
                    readers.push(account((&raw mut (*entry).SidStart).cast())?);
                }
            }
        }
        Ok(Some(readers))
    }

    /// It is null if there is none.
    fn access_list(&self) -> io::Result<*const ACL> {
        let mut list = null_mut();
        // SAFETY: the descriptor is valid.
        check(unsafe { GetSecurityDescriptorDacl(self.0, &mut 0, &mut list, &mut 0) })?;
        Ok(list)
    }

    fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }
}

impl Drop for Security {
    fn drop(&mut self) {
        // SAFETY: both calls that make a descriptor ask for it to be freed in this way.
        unsafe { LocalFree(self.0) };
    }
}

pub(super) fn current_user() -> io::Result<String> {
    // The SID follows the structure, and has at most 68 bytes.
    let mut buffer = [0_u64; 16];
    let (mut token, size) = (null_mut(), size_of_val(&buffer) as u32);
    // SAFETY: the token has no other owner. The buffer has the size given and the alignment of the structure, which
    // points into it.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, buffer.as_mut_ptr().cast(), size, &mut 0))?;
        account((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// Holds a named object that exists for as long as any process holds it. Every user may hold it.
pub(super) fn hold_marker(name: &str) -> io::Result<OwnedHandle> {
    let (name, security) = (wide(name.as_ref())?, Security::parse(&format!("D:(A;;{SYNCHRONIZE:#x};;;WD)"))?);
    // SAFETY: the name ends with a NUL, and a new handle has no other owner.
    unsafe { owned(CreateEventExW(&security.attributes(), name.as_ptr(), 0, SYNCHRONIZE)) }
}

pub(super) fn has_marker(name: &str) -> bool {
    // SAFETY: as above.
    let opened = wide(name.as_ref()).and_then(|name| unsafe { owned(OpenEventW(SYNCHRONIZE, 0, name.as_ptr())) });
    opened.map_or_else(|error| error.raw_os_error() == Some(ERROR_ACCESS_DENIED.cast_signed()), |_| true)
}

/// Whether standard error leads where standard output does.
pub(super) fn are_outputs_merged() -> bool {
    // SAFETY: any two values may be compared.
    unsafe { CompareObjectHandles(io::stdout().as_raw_handle(), io::stderr().as_raw_handle()) != 0 }
}

/// # Safety
///
/// `handle` is null, or is open and has no other owner.
unsafe fn owned(handle: *mut c_void) -> io::Result<OwnedHandle> {
    // SAFETY: by the caller's promise.
    if handle.is_null() { Err(io::Error::last_os_error()) } else { Ok(unsafe { OwnedHandle::from_raw_handle(handle) }) }
}

/// # Safety
///
/// `sid` is null, or points to a valid SID.
unsafe fn account(sid: PSID) -> io::Result<String> {
    if sid.is_null() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut text = null_mut();
    // SAFETY: the text ends with a NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let units: Vec<u16> = (0..).map(|index| *text.add(index)).take_while(|unit| *unit != 0).collect();
        LocalFree(text.cast());
        Ok(String::from_utf16_lossy(&units))
    }
}

/// The form of a path that may be longer than 260 characters, as the standard library passes it too.
fn wide_path(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (prefix, skipped) = match path.components().next() {
        Some(Component::Prefix(own)) if matches!(own.kind(), Prefix::Disk(_)) => (r"\\?\", 0),
        Some(Component::Prefix(own)) if matches!(own.kind(), Prefix::UNC(..)) => (r"\\?\UNC", 1),
        _ => ("", 0),
    };
    Ok(prefix.encode_utf16().chain(wide(path.as_os_str())?.into_iter().skip(skipped)).collect())
}

fn wide(text: &OsStr) -> io::Result<Vec<u16>> {
    if text.as_encoded_bytes().contains(&0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(text.encode_wide().chain([0]).collect())
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn check_code(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}
