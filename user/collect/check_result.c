#include "collect/check_result.h"

static void check_result_clear(void *result)
{
	g_free(((struct check_result *)result)->text);
}

GArray *check_results_new(void)
{
	GArray *results = array_new(struct check_result);

	g_array_set_clear_func(results, check_result_clear);
	return results;
}

void check_result_add(GArray *results, int verdict, const char *subject, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_array_append_val(results, ((struct check_result){verdict, subject,
							   g_strdup_vprintf(format, arguments)}));
	va_end(arguments);
}
