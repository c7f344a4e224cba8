/*
 * Even a static glibc loads modules, for name services and character sets. The machine's modules
 * belong to another glibc and would crash this one, so all are refused.
 */
#include <nss.h>
#include <stddef.h>

void *refuse_module(const char *name, int mode) __asm__("__wrap___libc_dlopen_mode");

void *refuse_module(const char *name __attribute__((unused)), int mode __attribute__((unused)))
{
	return NULL;
}

/* nsswitch.conf may name a module for DNS, such as systemd's, so it is overridden. */
__attribute__((constructor)) static void use_built_in_services(void)
{
	__nss_configure_lookup("hosts", "files dns");
}
