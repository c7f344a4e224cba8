#include "formats/bolt/input.h"

#include <limits.h>
#include <string.h>

#include "binary/sections.h"

#define GNU_NOTE_HEADER_SIZE (sizeof(Elf64_Nhdr) + sizeof("GNU"))

static bool has_section(const struct binary *binary, const char *name)
{
	return section_named(binary_elf(binary), name, NULL);
}

bool bolt_has_rewritten(const struct binary *binary)
{
	return has_section(binary, ".note.bolt_info") || has_section(binary, ".bolt.org.text");
}

bool bolt_require_translatable(const struct binary *binary, GError **error)
{
	if (!has_section(binary, ".symtab"))
		return fail(error,
			    "%s was stripped after BOLT made it; name the unstripped output of "
			    "optimize with --binary",
			    binary_path(binary));
	return has_section(binary, ".note.bolt_bat") ||
	       fail(error,
		    "BOLT made %s without -enable-bat, or it was stripped since, so nothing leads "
		    "back to the original; name the unstripped file with --binary, or profile the "
		    "original",
		    binary_path(binary));
}

char *bolt_noted_input(const struct binary *binary)
{
	GElf_Shdr header;
	char note[PATH_MAX] = "";

	if (!section_named(binary_elf(binary), ".note.bolt_info", &header) ||
	    pread(binary_fd(binary), note, sizeof(note) - 1,
		  header.sh_offset + GNU_NOTE_HEADER_SIZE) < 0)
		return NULL;

	/* The words are not quoted, but these stand around the input when `optimize` runs BOLT. */
	const char *command = strstr(note, "command line: ");
	const char *start = command ? strstr(command + strlen("command line: "), " /") : NULL;
	const char *end = start ? strstr(start, " -data ") : NULL;
	g_autofree char *path = end ? g_strndup(start + 1, end - start - 1) : NULL;

	return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : NULL;
}

static bool require_symbols(const struct binary *binary, Elf *elf, const char *flag, GError **error)
{
	return section_named(elf, ".symtab", NULL) ||
	       fail(error,
		    "%s is stripped, and BOLT needs symbols; name the unstripped file with "
		    "%s, or link without -s",
		    binary_path(binary), flag);
}

bool bolt_require_symbols(const struct binary *binary, Elf *elf, GError **error)
{
	return require_symbols(binary, elf, "--binary", error);
}

bool bolt_require_pseudo_probes(const struct binary *binary, GError **error)
{
	return has_section(binary, ".pseudo_probe_desc") ||
	       fail(error,
		    "%s has no pseudo probes; build it with clang -fpseudo-probe-for-profiling, or "
		    "use --hashes",
		    binary_path(binary));
}

bool bolt_require_rewritable(const struct binary *binary, const char *flag, GError **error)
{
	if (has_section(binary, ".go.buildinfo"))
		return fail(error,
			    "%s holds Go code, whose runtime breaks when BOLT moves it; use "
			    "--format pprof with go build -pgo",
			    binary_path(binary));
	if (!require_symbols(binary, binary_elf(binary), flag, error))
		return false;
	return has_section(binary, ".rela.text") ||
	       fail(error,
		    "%s has no relocations, which BOLT needs to move functions; link it with "
		    "-Wl,--emit-relocs, and give that build with --for",
		    binary_path(binary));
}

void bolt_renew_build_id(struct file_image *output)
{
	const Elf64_Shdr *note = file_image_section(output, ".note.gnu.build-id");
	const Elf64_Shdr *code = file_image_section(output, ".text");

	if (!note || !code || note->sh_size < GNU_NOTE_HEADER_SIZE)
		return;

	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t digest_size = sizeof(digest), renewed = (note->sh_size - GNU_NOTE_HEADER_SIZE) / 2;

	g_checksum_update(checksum, (uint8_t *)file_image_content(output, code), code->sh_size);
	g_checksum_get_digest(checksum, digest, &digest_size);
	memcpy(file_image_content(output, note) + note->sh_size - renewed, digest,
	       MIN(renewed, digest_size));
}

void bolt_amend_note(struct file_image *output, const char *before, const char *after)
{
	Elf64_Shdr *section = file_image_section(output, ".note.bolt_info");
	Elf64_Nhdr header;

	if (!section || section->sh_size < GNU_NOTE_HEADER_SIZE)
		return;

	char *old = file_image_content(output, section);
	g_autofree char *text =
		g_strndup(old + GNU_NOTE_HEADER_SIZE, section->sh_size - GNU_NOTE_HEADER_SIZE);
	g_autoptr(GString) note = g_string_new(text);

	g_string_replace(note, before, after, 0);
	memcpy(&header, old, sizeof(header));
	header.n_descsz = note->len;
	g_string_prepend_len(note, old, GNU_NOTE_HEADER_SIZE);
	memcpy(note->str, &header, sizeof(header));
	g_string_append_len(note, (char[4]){0}, -note->len % 4);
	memset(old, 0, section->sh_size);
	file_image_replace(output, section, note->str, note->len);
}

bool bolt_ids_are_related(const char *original, const char *rewritten)
{
	size_t length = strlen(original);

	/* Without build ids there is nothing to go by, and BOLT's own check has to do. */
	if (g_str_has_prefix(original, "sha256-") && g_str_has_prefix(rewritten, "sha256-"))
		return true;
	return length == strlen(rewritten) && strncmp(original, rewritten, length / 2) == 0;
}
