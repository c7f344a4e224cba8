/* A target that does what each line of its input says, and then answers with a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define MAX_THREADS 1000
#define MAX_WORKERS 8
#define PAGE 4096

static volatile long sink;
static pthread_barrier_t barrier;
static void *library;
static int worker_pipes[MAX_WORKERS], worker_count;

APART long helper(long x)
{
	return x + 1;
}

APART long counted(long x)
{
	return helper(x) + helper(x + 1);
}

APART long rare(long x)
{
	return helper(x) * helper(x + 2);
}

APART void idle(void)
{
	puts("never");
}

APART long hot(long x)
{
	for (int i = 0; i < 200; i++) {
		if (i % 4 == 0)
			sink = x;
		x = x * 3 + i;
	}
	return x;
}

/* With a page for each, their probes would take much memory. */
#ifdef SPARSE_FUNCTIONS
#define TEXT(x) #x
#define NUMBER(x) TEXT(x)
__asm__(".text\n.macro sparse\n.p2align 12\n.type sparse\\@,@function\n"
	"sparse\\@: push %rbp; pop %rbp; ret\n.size sparse\\@,3\n.endm\n"
	".rept " NUMBER(SPARSE_FUNCTIONS) "\nsparse\n.endr\n");
#endif

APART long enter_kernel(long x)
{
#ifdef __x86_64__
	static char bytes[512];
	long result = SYS_getrandom;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(bytes), "S"(sizeof(bytes)), "d"(0)
			 : "rcx", "r11", "memory");
	x += result;
#endif
	return x;
}

APART long touch_pages(long x)
{
	enum {
		PAGES = 64
	};
	static char *pages;

	pages = pages
			?: mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (x % PAGES == 0)
		madvise(pages, PAGES * PAGE, MADV_DONTNEED);
	return pages[x % PAGES * PAGE] = 1;
}

APART long allocate(long x)
{
	void *volatile block = malloc(4096);

	free(block);
	return x;
}

APART long leak(long x)
{
	if (x % 256 == 0)
		sink = (long)malloc(1);
	return allocate(x);
}

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

APART long repeat(long (*function)(long), long times)
{
	for (long i = 0; i < times; i++)
		sink = function(i);
	return times;
}

/* Returns the number of calls. */
APART long burn(long (*function)(long), long ms)
{
	long calls = 0;

	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		calls += repeat(function, 20000);
	return calls;
}

static void *call_together(void *times)
{
	pthread_barrier_wait(&barrier);
	repeat(counted, (long)times);
	return NULL;
}

static void *burn_hot(void *ms)
{
	return (void *)burn(hot, (long)ms);
}

static void in_threads(void *(*work)(void *), long count, long argument, int waits)
{
	pthread_t threads[MAX_THREADS];

	pthread_barrier_init(&barrier, NULL, count);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, (void *)argument);
	for (long i = 0; waits && i < count; i++)
		pthread_join(threads[i], NULL);
}

static void add_worker(void)
{
	int ends[2];
	long times;

	if (pipe(ends) != 0)
		err(1, "pipe");
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (read(ends[0], &times, sizeof(times)) == sizeof(times))
			times > 0 ? repeat(counted, times) : burn(hot, -times);
		_exit(0);
	}
	worker_pipes[worker_count++] = ends[1];
}

/* Returns how many workers failed. */
static long finish_workers(long times)
{
	long failures = 0;
	int status;

	while (worker_count > 0) {
		if (write(worker_pipes[--worker_count], &times, sizeof(times)) < 0)
			err(1, "write");
	}
	while (wait(&status) > 0)
		failures += status != 0;
	return failures;
}

/* Copies its own code and remaps it, as programs do that want it on huge pages. */
static void move_text(void)
{
	extern char _init[], etext[];
	char *start = _init - (size_t)_init % PAGE;
	size_t size = (etext - start + PAGE - 1) / PAGE * PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(copy, size, MADV_HUGEPAGE);
	memcpy(copy, start, size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
		err(1, "mremap");
}

static long start_child(long unused)
{
	if (vfork() == 0)
		_exit(0);
	return wait(NULL) + unused;
}

static long checksum_text(void)
{
	extern char _init[], etext[];
	unsigned sum = 0;

	for (const volatile char *at = _init; at < etext; at++)
		sum = sum * 31 + *at;
	return sum;
}

static long call_copy_of_helper(long x)
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return ((long (*)(long))memcpy(copy, helper, 64))(x);
}

static long run_generated_code(long ms, const char *name)
{
	/* mov $200, %eax; 1: dec %eax; jnz 1b; ret */
	static const char loop[] = "\xb8\xc8\x00\x00\x00\xff\xc8\x75\xfc\xc3";
	void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx %s\n", (long)code, sizeof(loop), name);
	fclose(map);
	return burn(memcpy(code, loop, sizeof(loop)), ms);
}

/* Sets a seccomp filter, under which any system call that this loop does not make is fatal. */
static void confine(void)
{
#define ALLOW(name)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(clock_gettime),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
	};
	const struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
		err(1, "seccomp");
}

static void *serve(void *unused);

static void *serve_after_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	puts("0");
	return serve(NULL);
}

static long obey(const char *verb, long number, const char *text)
{
#define IS(name) (strcmp(verb, name) == 0)
	if (IS("pid"))
		return getpid();
	if (IS("call") || IS("rare"))
		return repeat(IS("call") ? counted : rare, number);
	if (IS("burn") || IS("burn-rare"))
		return burn(IS("burn") ? hot : rare, number);
	if (IS("burn-library") || IS("call-library"))
		return (IS("burn-library") ? burn : repeat)(dlsym(library, text), number);
	if (IS("burn-kernel") || IS("burn-faults"))
		return burn(IS("burn-kernel") ? enter_kernel : touch_pages, number);
	if (IS("burn-heap") || IS("burn-leak"))
		return burn(IS("burn-heap") ? allocate : leak, number);
	if (IS("fork-often"))
		return repeat(start_child, number);
	if (IS("checksum"))
		return checksum_text();
	if (IS("call-copy"))
		return call_copy_of_helper(number);
	if (IS("generate"))
		return run_generated_code(number, text);
	if (IS("finish-workers"))
		return finish_workers(number);
	if (IS("load"))
		return (long)dlsym(library = dlopen(text, RTLD_NOW), "marker");
	if (IS("threads"))
		in_threads(call_together, number, strtol(text, NULL, 10), 1);
	else if (IS("burn-threads") || IS("spin"))
		in_threads(burn_hot, number, strtol(text, NULL, 10), !IS("spin"));
	else if (IS("add-worker"))
		add_worker();
	else if (IS("unload"))
		dlclose(library);
	else if (IS("move-text"))
		move_text();
	else if (IS("confine"))
		confine();
	else if (IS("rename"))
		prctl(PR_SET_NAME, text);
	else if (IS("exec"))
		execl(text, text, NULL);
	else if (IS("exit"))
		exit(number);
	else if (IS("end-main-thread"))
		in_threads(serve_after_main, 1, (long)pthread_self(), 0), pthread_exit(NULL);
	else
		idle();
	return 0;
}

/* A line is a verb, a number and some text. */
static void *serve(void *unused)
{
	char line[1024];

	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line, *verb = strsep(&rest, " \n");
		long number = strtol(rest, &rest, 10);

		rest[strcspn(rest, "\n")] = '\0';
		printf("%ld\n", obey(verb, number, rest + (*rest == ' ')));
	}
	exit(0);
	return unused;
}

int main(void)
{
	setlinebuf(stdout);
	serve(NULL);
}
