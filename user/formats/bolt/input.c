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

bool bolt_can_translate(const struct binary *binary)
{
	return has_section(binary, ".note.bolt_bat");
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

bool bolt_has_debug_info(const struct binary *binary)
{
	return has_section(binary, ".debug_info");
}

bool bolt_require_symbols(const struct binary *binary, Elf *elf, GError **error)
{
	return section_named(elf, ".symtab", NULL) ||
	       fail(error,
		    "%s is stripped, and BOLT needs symbols; name the unstripped file with "
		    "--binary, or link without -s",
		    binary_path(binary));
}

bool bolt_require_pseudo_probes(const struct binary *binary, GError **error)
{
	return has_section(binary, ".pseudo_probe_desc") ||
	       fail(error,
		    "%s has no pseudo probes; build it with clang -fpseudo-probe-for-profiling, or "
		    "use --hashes",
		    binary_path(binary));
}

bool bolt_require_rewritable(const struct binary *binary, GError **error)
{
	if (has_section(binary, ".go.buildinfo"))
		return fail(error,
			    "%s holds Go code, whose runtime breaks when BOLT moves it; use "
			    "--format pprof with go build -pgo",
			    binary_path(binary));
	if (!bolt_require_symbols(binary, binary_elf(binary), error))
		return false;
	return has_section(binary, ".rela.text") ||
	       fail(error,
		    "%s has no relocations, which BOLT needs to move functions; link it with "
		    "-Wl,--emit-relocs, and profile that build",
		    binary_path(binary));
}

/* The bytes of a section in an image of the whole file. */
static uint8_t *section_bytes(void *image, size_t image_size, const char *name, size_t *size)
{
	Elf *elf = elf_memory(image, image_size);
	GElf_Shdr header;
	bool found = elf && section_named(elf, name, &header);

	elf_end(elf);
	if (!found || header.sh_offset > image_size ||
	    header.sh_size > image_size - header.sh_offset)
		return NULL;
	*size = header.sh_size;
	return (uint8_t *)image + header.sh_offset;
}

void bolt_renew_build_id(void *image, size_t size)
{
	size_t note_size = 0, code_size = 0;
	uint8_t *note = section_bytes(image, size, ".note.gnu.build-id", &note_size);
	const uint8_t *code = section_bytes(image, size, ".text", &code_size);

	if (!note || !code || note_size < GNU_NOTE_HEADER_SIZE)
		return;

	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t digest_size = sizeof(digest), renewed = (note_size - GNU_NOTE_HEADER_SIZE) / 2;

	g_checksum_update(checksum, code, code_size);
	g_checksum_get_digest(checksum, digest, &digest_size);
	memcpy(note + note_size - renewed, digest, MIN(renewed, digest_size));
}

bool bolt_ids_are_related(const char *original, const char *rewritten)
{
	size_t length = strlen(original);

	/* Without build ids there is nothing to go by, and BOLT's own check has to do. */
	if (g_str_has_prefix(original, "sha256-") && g_str_has_prefix(rewritten, "sha256-"))
		return true;
	return length == strlen(rewritten) && strncmp(original, rewritten, length / 2) == 0;
}
