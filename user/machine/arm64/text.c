/*
 * Prints an A64 instruction in the syntax of LLVM's disassembler. No packaged library suits:
 * Capstone 4 lacks the atomics and pointer authentication, and libopcodes is under the GPL's
 * version 3. What syntax.def does not list, such as most of SVE, is shown as a word.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

struct syntax {
	uint32_t mask, value;
	const char *template;
};

static const struct syntax syntaxes[] = {
#include "machine/arm64/syntax.def"
};

struct printer {
	uint32_t word;
	const struct instruction *instruction;
	GString *out;
};

struct field {
	uint64_t value;
	unsigned width;
};

static unsigned take_number(const char **at)
{
	char *end;
	unsigned number = strtoul(*at, &end, 10);

	*at = end;
	return number;
}

static bool take_character(const char **at, char character)
{
	bool is_there = **at == character;

	*at += is_there;
	return is_there;
}

/* Joins bits and ranges of bits, as in "31,23-19". */
static struct field take_field(const char **at, uint32_t word)
{
	struct field field = {0};

	do {
		unsigned high = take_number(at),
			 low = take_character(at, '-') ? take_number(at) : high;

		field.value = field.value << (high - low + 1) | a64_bits(word, high, low);
		field.width += high - low + 1;
	} while (take_character(at, ','));
	return field;
}

static int64_t take_value(const char **at, uint32_t word, bool is_signed)
{
	struct field field = take_field(at, word);
	int64_t sign = is_signed ? INT64_C(1) << (field.width - 1) : 0;
	int64_t value = ((int64_t)field.value ^ sign) - sign;

	if (take_character(at, '^'))
		value *= INT64_C(1) << take_field(at, word).value;
	if (take_character(at, '*'))
		value *= take_number(at);
	return value + (take_character(at, '+') ? take_number(at) : 0);
}

static void print_hex(GString *out, int64_t value)
{
	g_string_append_printf(out, "%s0x%" PRIx64, value < 0 ? "-" : "",
			       value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void print_register(const struct printer *printer, char kind, const char *at)
{
	unsigned low = take_number(&at);
	unsigned number = a64_bits(printer->word, low + 4, low) | (*at == '+');
	char lower = g_ascii_tolower(kind);
	bool is_wide = lower == 'x' || (lower == 'r' && a64_bit(printer->word, 31));

	if (number != A64_ZERO)
		g_string_append_printf(printer->out, "%c%u", is_wide ? 'x' : 'w', number);
	else if (kind == lower)
		g_string_append(printer->out, is_wide ? "xzr" : "wzr");
	else
		g_string_append(printer->out, is_wide ? "sp" : "wsp");
}

/* A run of ones, rotated in an element that is repeated over the register. 0 if it is invalid. */
static uint64_t logical_constant(uint32_t word)
{
	unsigned size = 1U << (g_bit_storage(a64_bit(word, 22) << 6 | a64_bits(~word, 15, 10)) - 1);
	unsigned ones = a64_bits(word, 15, 10) % size + 1, rotation = a64_bits(word, 21, 16) % size;
	uint64_t value = 0;

	for (unsigned bit = 0; ones < size && bit < (a64_bit(word, 31) ? 64 : 32); bit++)
		value |= (uint64_t)((bit + rotation) % size < ones) << bit;
	return value;
}

static int64_t as_signed(uint32_t word, uint64_t value)
{
	return a64_bit(word, 31) ? (int64_t)value : (int32_t)value;
}

static double float_constant(unsigned byte)
{
	return (byte & 0x80 ? -1 : 1) * ldexp(16 + (byte & 15), (int)((byte >> 4 & 7) ^ 4) - 7);
}

static uint64_t byte_mask(unsigned bits)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < 8; i++)
		value |= (uint64_t)(bits >> i & 1) * 0xff << 8 * i;
	return value;
}

/* The operands that take a calculation, and the conditions of aliases. False if one fails. */
static bool print_named(const struct printer *printer, const char *name)
{
	uint32_t word = printer->word;
	unsigned rotation = a64_bits(word, 21, 16), top = a64_bits(word, 15, 10);
	unsigned shift = a64_bits(word, 22, 16), element = 1U << (g_bit_storage(shift) - 1);
	uint64_t wide = (uint64_t)a64_bits(word, 20, 5) << 16 * a64_bits(word, 22, 21);
	uint64_t address = printer->instruction->address;
	GString *out = printer->out;

	if (g_str_has_prefix(name, "target"))
		g_string_append_printf(out, "0x%" PRIx64, printer->instruction->target);
	else if (g_str_has_prefix(name, "address"))
		g_string_append_printf(out, "0x%" PRIx64,
				       a64_is_adrp(word) ? a64_adr_value(word, address)
							 : printer->instruction->data);
	else if (g_str_has_prefix(name, "mask"))
		g_string_append_printf(out, "0x%" PRIx64, logical_constant(word));
	else if (g_str_has_prefix(name, "signed mask"))
		print_hex(out, as_signed(word, logical_constant(word)));
	else if (g_str_has_prefix(name, "wide"))
		print_hex(out, as_signed(word, a64_bit(word, 30) ? wide : ~wide));
	else if (g_str_has_prefix(name, "position"))
		g_string_append_printf(out, "%u", -rotation % (32U << a64_bit(word, 31)));
	else if (g_str_has_prefix(name, "length"))
		g_string_append_printf(out, "%u", top - rotation + 1);
	else if (g_str_has_prefix(name, "fraction"))
		print_hex(out, 64 - top);
	else if (g_str_has_prefix(name, "left"))
		print_hex(out, shift - element);
	else if (g_str_has_prefix(name, "right"))
		print_hex(out, 2 * element - shift);
	else if (g_str_has_prefix(name, "if same"))
		return a64_rn(word) == a64_rm(word);
	else if (g_str_has_prefix(name, "if inserts"))
		return top < rotation;
	else if (g_str_has_prefix(name, "if shifts"))
		return top + 1 == rotation;
	return true;
}

/* `at` is just after the '<'. */
static bool print_operand(const struct printer *printer, const char *at)
{
	char kind = *at++;
	GString *out = printer->out;

	if (!g_ascii_isdigit(*at))
		return print_named(printer, at - 1);
	if (strchr("rRwWxX", kind)) {
		print_register(printer, kind, at);
		return true;
	}

	int64_t value = take_value(&at, printer->word, kind == 's');
	if (kind == 'd' || kind == 'n')
		g_string_append_printf(out, "%" PRId64, kind == 'n' ? value % 32 : value);
	else if (kind == 'f')
		g_string_append_printf(out, "%.8f", float_constant(value));
	else if (kind == 'b')
		g_string_append_printf(out, "0x%" PRIx64, byte_mask(value));
	else
		print_hex(out, value);
	return true;
}

/* The next '|' or ')' that is not inside further parentheses. */
static const char *end_of_choice(const char *at)
{
	for (int depth = 0; depth || (*at != '|' && *at != ')'); at++)
		depth += (*at == '(') - (*at == ')');
	return at;
}

static bool print_template(const struct printer *printer, const char *at);

/* Moves `*at` from just after the '(' to the ')'. */
static bool print_choice(const struct printer *printer, const char **at)
{
	uint64_t index = take_field(at, printer->word).value;
	const char *chosen = NULL;

	if (**at == '?')
		index = index == 0;
	bool is_optional = **at == '?';
	for (; **at != ')'; *at = end_of_choice(*at + 1)) {
		if (index-- == 0)
			chosen = *at + 1;
	}
	return chosen ? print_template(printer, chosen) : is_optional;
}

static bool print_template(const struct printer *printer, const char *at)
{
	for (; *at && *at != '|' && *at != ')'; at++) {
		if (*at == '~')
			return false;
		if (*at == '<') {
			if (!print_operand(printer, at + 1))
				return false;
			at += strcspn(at, ">");
		} else if (*at == '(') {
			at++;
			if (!print_choice(printer, &at))
				return false;
		} else {
			g_string_append_c(printer->out, *at);
		}
	}
	return true;
}

char *arm64_text(const struct machine_code *code, const struct instruction *instruction)
{
	g_autoptr(GString) out = g_string_new(NULL);
	const struct printer printer = {a64_word_of(code, instruction), instruction, out};

	for (size_t i = 0; i < G_N_ELEMENTS(syntaxes); i++) {
		if (!a64_is(printer.word, syntaxes[i].mask, syntaxes[i].value))
			continue;
		if (print_template(&printer, syntaxes[i].template))
			return g_strdup(out->str);
		g_string_truncate(out, 0);
	}
	return g_strdup_printf(".inst 0x%08x", printer.word);
}
