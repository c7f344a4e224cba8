#include "base/compress.h"

#include <errno.h>
#include <zstd.h>
#include <zstd_errors.h>

GBytes *compress_bytes(const void *data, size_t size, enum compression compression)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t capacity = ZSTD_compressBound(size);
	void *frame = g_malloc(capacity);

	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, compression);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t length = ZSTD_compress2(context, frame, capacity, data, size);

	/*
	 * The buffer fits the worst case, so only a lack of memory can fail, and GLib treats that
	 * as fatal everywhere else too.
	 */
	if (ZSTD_isError(length))
		g_error("zstd: %s", ZSTD_getErrorName(length));
	ZSTD_freeCCtx(context);
	return g_bytes_new_take(g_realloc(frame, length), length);
}

static GBytes *refuse_size(size_t limit, GError **error)
{
	errno = EFBIG;
	return fail_null(error, "it unpacks to more than the limit of %zu MiB", limit >> 20);
}

GBytes *decompress_bytes(const void *data, size_t size, size_t limit, GError **error)
{
	unsigned long long capacity = ZSTD_getFrameContentSize(data, size);

	errno = EINVAL;
	if (capacity == ZSTD_CONTENTSIZE_ERROR)
		return fail_null(error, "it is not zstd data");
	/*
	 * Allocating the whole limit is cheap, because pages that are never written take no memory.
	 */
	if (capacity == ZSTD_CONTENTSIZE_UNKNOWN)
		capacity = limit;
	if (capacity > limit)
		return refuse_size(limit, error);

	g_autofree void *content = g_malloc(capacity);
	size_t length = ZSTD_decompress(content, capacity, data, size);

	if (ZSTD_getErrorCode(length) == ZSTD_error_dstSize_tooSmall && capacity == limit)
		return refuse_size(limit, error);
	if (ZSTD_isError(length))
		return fail_null(error, "it is damaged or cut short (%s)",
				 ZSTD_getErrorName(length));
	return g_bytes_new_take(g_realloc(g_steal_pointer(&content), length), length);
}
