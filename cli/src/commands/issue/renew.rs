//! `pki issue --renew`.

use std::path::Path;

use aks_pki::Error;
use aks_pki::plan::issue::Existing;
use aks_pki::x509::{Bundle, no_password};

use super::{Issue, KindName};
use crate::args::Global;
use crate::commands::{Exit, Run};
use crate::report::Receipt;
use crate::store::{self, Destination, OutputFile, View, files};

impl Issue {
    /// What is renewed in place is read under its lock.
    pub(super) fn renew(&self, output: &Path, global: &Global) -> Exit {
        if files::is_stdin(output) {
            return Err(Error::new("--renew needs the file to renew as its output").into());
        }
        // A root or an intermediate may be renewed in the folder of its signer, which is read first.
        let (order, signing) = self.order(global)?;
        let renewed = |existing: Existing| match &signing {
            Some(signing) => order.renew(&existing, signing, self.force),
            None => order.renew_root(&existing),
        };
        let writes = !self.mode.dry_run;
        let (issued, written) = if self.kind == KindName::User {
            let file = writes.then(|| OutputFile::open(output)).transpose()?;
            let parse = |bytes: &[u8]| Existing::kubeconfig(bytes, &self.name);
            let issued = renewed(file.as_ref().map_or_else(|| files::parse(output, parse), |file| file.parse(parse))?)?;
            let written = file.map(|file| file.write(issued.files[0].content.expose().as_bytes())).transpose()?;
            (issued, written)
        } else {
            let stem = order.file_stem(false)?;
            let read = |view: &View| existing_pair(view, output, &stem);
            let destination = (writes && output.is_dir()).then(|| Destination::open(output)).transpose()?;
            let existing =
                destination.as_ref().map_or_else(|| store::read_folder(output, read), |open| read(open.view()));
            let issued = renewed(existing?)?;
            let written = destination.map(|destination| destination.write(&issued.files)).transpose()?;
            (issued, written)
        };
        Receipt { written, ..self.receipt(&issued) }.print(&self.context())
    }
}

/// The key of a certificate that was issued for a request is elsewhere.
fn existing_pair(view: &View, folder: &Path, stem: &str) -> Result<Existing, Error> {
    let read = |name: &str| {
        let bundle = view.read(name).and_then(|bytes| Bundle::read_unlocked(bytes.expose(), &no_password));
        bundle.map_err(|error| error.within(files::name(&folder.join(name))))
    };
    let (certificate, key) = (format!("{stem}.crt"), format!("{stem}.key"));
    let mut bundle = read(&certificate)?;
    if folder.join(&key).exists() {
        bundle.extend(read(&key)?);
    }
    Existing::pair(bundle).map_err(|error| error.within(files::name(&folder.join(certificate))))
}
