/* Real code: encodes and decodes pictures with stb. */
#pragma once

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#define SIDE 320
#define CHANNELS 3

static unsigned char pixels[SIDE * SIDE * CHANNELS], file[4 * sizeof(pixels)];
static int file_size;

static void append(void *unused, void *bytes, int size)
{
	(void)unused;
	memcpy(file + file_size, bytes, size);
	file_size += size;
}

static void decode(void)
{
	int width, height, channels;

	stbi_image_free(stbi_load_from_memory(file, file_size, &width, &height, &channels, 0));
	file_size = 0;
}

static void paint(unsigned seed)
{
	for (size_t i = 0; i < sizeof(pixels); i++)
		pixels[i] = i * i / (4099 * seed) + i % (5 + 2 * seed);
}

static void run_codecs(void)
{
	stbi_write_png_to_func(append, NULL, SIDE, SIDE, CHANNELS, pixels, 0);
	decode();
	stbi_write_jpg_to_func(append, NULL, SIDE, SIDE, CHANNELS, pixels, 90);
	decode();
	stbi_write_tga_to_func(append, NULL, SIDE, SIDE, CHANNELS, pixels);
	decode();
}
