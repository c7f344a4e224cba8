#include "collect/finding.h"

static void finding_clear(void *finding)
{
	g_free(((struct finding *)finding)->text);
}

GArray *findings_new(void)
{
	GArray *findings = array_new(struct finding);

	g_array_set_clear_func(findings, finding_clear);
	return findings;
}

void finding_add(GArray *findings, int verdict, const char *subject, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_array_append_val(findings, ((struct finding){verdict, subject,
						       g_strdup_vprintf(format, arguments)}));
	va_end(arguments);
}
