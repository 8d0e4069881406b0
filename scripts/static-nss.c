/* Linked into the packaged binary.
 *
 * A static glibc still loads the NSS modules that nsswitch.conf names, such as sss or systemd, and crashes in them.
 * This keeps look-ups to the sources that are built into glibc from 2.34. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_sources(void) {
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("services", "files");
    __nss_configure_lookup("hosts", "files dns");
}
