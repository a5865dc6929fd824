/* Preloaded into pki by the durability tests. It counts the calls that change the disk. At call number STOP_AT it kills
 * the process or, if DISK_FULL is set, fails that call and every later one that needs space. With NO_LOCKS, the
 * file system refuses locks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_int calls;

/* With no umask, a file is private only if pki asks for that. */
__attribute__((constructor)) static void clear_umask(void) { umask(0); }

static int is_due(void) { return getenv("STOP_AT") && ++calls >= atoi(getenv("STOP_AT")); }

static int fail(void) {
    if (!getenv("DISK_FULL")) kill(getpid(), SIGKILL);
    errno = ENOSPC;
    return -1;
}

static int is_file(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return flags & O_CREAT && is_due() ? fail() : REAL(open64)(path, flags, mode);
}

ssize_t write(int fd, const void *bytes, size_t count) {
    if (!is_file(fd) || !is_due()) return REAL(write)(fd, bytes, count);
    return REAL(write)(fd, bytes, count / 2) < 0 ? -1 : fail();
}

ssize_t copy_file_range(int from, off64_t *from_at, int to, off64_t *to_at, size_t count, unsigned flags) {
    return is_due() ? fail() : REAL(copy_file_range)(from, from_at, to, to_at, count, flags);
}

int mkdir(const char *path, mode_t mode) { return is_due() ? fail() : REAL(mkdir)(path, mode); }

/* What a killed process wrote survives without a sync, so the tests need not wait for the disk. */
int fsync(int fd) { return is_due() ? fail() : 0; }

int flock(int fd, int operation) {
    if (!getenv("NO_LOCKS")) return REAL(flock)(fd, operation);
    errno = ENOLCK;
    return -1;
}

int rename(const char *from, const char *to) { return is_due() ? fail() : REAL(rename)(from, to); }

int unlinkat(int directory, const char *path, int flags) {
    return !getenv("DISK_FULL") && is_due() ? fail() : REAL(unlinkat)(directory, path, flags);
}
