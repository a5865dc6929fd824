//! The common programs that take a password as an argument.

use std::sync::LazyLock;

/// How a program takes a password, where the name of the flag does not tell.
pub(super) struct Tool {
    /// Its names, with blanks between them.
    names: &'static str,
    /// A word that must come first, such as `login`.
    pub(super) after: Option<&'static str>,
    pub(super) form: Form,
}

pub(super) enum Form {
    /// After one of these flags, in the same word or the next.
    Flag(&'static [&'static str]),
    /// After one of these flags, in the same word only.
    Attached(&'static [&'static str]),
    /// After one of these flags, in the next word only.
    Apart(&'static [&'static str]),
    /// As `user:password` or `user%password`, after one of these flags.
    WithUser(&'static [&'static str]),
    /// As the argument of this number, flags not counted.
    Position(usize),
    /// As the argument that is neither a drive, a share nor a switch such as `/user:me`.
    BesideShare,
}

const fn tool(names: &'static str, after: Option<&'static str>, form: Form) -> Tool {
    Tool { names, after, form }
}

const TOOLS: &[Tool] = &[
    tool("mysql mysqldump mysqladmin mysqlsh mysqlcheck mysqlimport mysqlpump", None, Form::Attached(&["-p"])),
    tool("mariadb mariadb-dump mariadb-admin 7z 7za 7zz rar unrar", None, Form::Attached(&["-p"])),
    tool("mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh", None, Form::Flag(&["-p"])),
    tool("sshpass useradd usermod certutil rabbitmqadmin cypher-shell", None, Form::Flag(&["-p"])),
    tool("docker podman nerdctl buildah skopeo oras crane helm az oc cf kubelogin", Some("login"), Form::Flag(&["-p"])),
    tool("az", Some("sql"), Form::Flag(&["-p"])),
    tool("az", Some("secret"), Form::Flag(&["--value"])),
    tool("sqlcmd osql bcp ipmitool zip unzip mosquitto_pub mosquitto_sub", None, Form::Flag(&["-P"])),
    tool("redis-cli valkey-cli", None, Form::Flag(&["-a"])),
    tool("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami", None, Form::Flag(&["-w"])),
    tool("ldappasswd", None, Form::Flag(&["-w", "-s", "-a"])),
    tool("ssh-keygen", None, Form::Flag(&["-N", "-P"])),
    tool("openssl", None, Form::Apart(&["-k", "-K"])),
    tool("kubectl oc", Some("secret"), Form::Flag(&["--from-literal"])),
    tool("curl", None, Form::WithUser(&["-u", "-U", "--proxy-user"])),
    tool("smbclient rpcclient net", None, Form::WithUser(&["-U"])),
    tool("htpasswd", Some("-b"), Form::Position(3)),
    tool("htpasswd", Some("-bc"), Form::Position(3)),
    tool("htpasswd", Some("-cb"), Form::Position(3)),
    tool("htpasswd", Some("-nb"), Form::Position(2)),
    tool("htpasswd", Some("-Bbn"), Form::Position(2)),
    tool("htpasswd", Some("-nbB"), Form::Position(2)),
    tool("net", Some("user"), Form::Position(2)),
    tool("net", Some("use"), Form::BesideShare),
    tool("schtasks", None, Form::Apart(&["/p", "/P", "/rp", "/RP"])),
    tool("psexec psexec64", None, Form::Apart(&["-p"])),
    tool("plink pscp psftp", None, Form::Apart(&["-pw"])),
    tool("ipa-client-install ipa-join", None, Form::Flag(&["-w"])),
    tool("domainjoin-cli", Some("join"), Form::Position(3)),
    tool("rabbitmqctl", Some("add_user"), Form::Position(2)),
    tool("rabbitmqctl", Some("change_password"), Form::Position(2)),
    tool("vault", Some("login"), Form::Position(1)),
    tool("identified", Some("BY"), Form::Position(1)),
    tool("alter create", Some("PASSWORD"), Form::Position(1)),
    tool("convertto-securestring", None, Form::Position(1)),
];

impl Tool {
    /// Windows takes `net USE` for `net use`. The case of a flag counts, and that of SQL tells it from prose.
    pub(super) fn begins_at(&self, word: &str) -> bool {
        self.after.is_some_and(|after| after == word || self.names == "net" && after.eq_ignore_ascii_case(word))
    }
}

/// The rows for a program, in any letter case.
pub(super) fn named(name: &str) -> impl Iterator<Item = &'static Tool> {
    static BY_NAME: LazyLock<Vec<(&str, &Tool)>> =
        LazyLock::new(|| TOOLS.iter().flat_map(|tool| tool.names.split(' ').map(move |name| (name, tool))).collect());
    BY_NAME.iter().filter(move |(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, tool)| *tool)
}
