/* The drivers of mock_pmu.rs, preloaded into the programs under test.
 *
 * A call of perf_event_open for a hardware event is judged as the named driver would judge it, and then opened as a
 * page-fault event. The kernel adapts the period of that event as it does for cycles, which it does not do for its clocks,
 * and a test can cause an exact number of them. What is not imitated: counters are never shared by turns, and a precise
 * sample has no skid to lose. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE /* which has a read of its own */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* These agree with the sysfs of mock_pmu.rs. */
    ATOM_TYPE = 100,
    FIRESTORM_TYPE = 101,
    ICESTORM_TYPE = 102,
    IBS_OP_TYPE = 103,
    REAL_CPUS = 2,

    ANY_CPU = -1,
    COUNTERS = 8,
    MOST_MEMBERS = 16,
    MOST_DESCRIPTORS = 1 << 16,
    INTEL_SLOTS = 0x400,
    INTEL_FIRST_METRIC = 0x8000,
    INTEL_LAST_METRIC = 0x8700,
    AMD_CYCLES = 0x76,
    AMD_MICRO_OPS = 0xc1,
};

/* What is kept of an open event, for those that join its group. */
struct event {
    uint32_t pmu; /* PERF_TYPE_SOFTWARE for all that is not imitated */
    int asked_cpu;
    int real_cpu;
    int counters; /* taken by the group that it leads */
    bool is_slots;
    bool samples;
    int members;              /* of the group that it leads, itself included */
    uint64_t weights[MOST_MEMBERS]; /* what the count of each is multiplied by */
    uint64_t read_format;
};

struct request {
    const struct perf_event_attr *attr;
    const struct event *leader; /* or NULL */
    int cpu;
    uint32_t pmu;
    bool generic;
    uint64_t config; /* without the PMU's type that a generic event may carry */
};

static struct event events[MOST_DESCRIPTORS];
static const char *machine = "";
static long (*real_syscall)(long, ...);

__attribute__((constructor)) static void start(void) {
    const char *named = getenv("MOCK_PMU");
    machine = named ? named : "";
    real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
}

static bool machine_is(const char *name) { return strcmp(machine, name) == 0; }

static bool is_generic(const struct request *request, uint64_t which) {
    return request->attr->type == PERF_TYPE_HARDWARE && request->config == which;
}

/* x86_pmu_hw_config in arch/x86/events/core.c */
static int judge_x86(const struct request *request, unsigned max_precise) {
    if (request->attr->precise_ip > max_precise) return EOPNOTSUPP;
    if (request->attr->precise_ip && !request->attr->sample_period) return EINVAL;
    return 0;
}

/* intel_pmu_hw_config in arch/x86/events/intel/core.c */
static int judge_intel(const struct request *request) {
    if (request->pmu != PERF_TYPE_RAW && request->pmu != ATOM_TYPE) return ENOENT;
    if (is_generic(request, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND)) return ENOENT;
    if (is_generic(request, PERF_COUNT_HW_STALLED_CYCLES_BACKEND)) return ENOENT;
    bool is_metric = !request->generic && request->pmu == PERF_TYPE_RAW && (request->config & 0xff) == 0 &&
                     request->config >= INTEL_FIRST_METRIC && request->config <= INTEL_LAST_METRIC;
    if (is_metric) {
        const struct event *leader = request->leader;
        if (request->attr->sample_period || !leader || !leader->is_slots || leader->samples) return EINVAL;
    }
    return judge_x86(request, 3);
}

/* perf_ibs_init in arch/x86/events/amd/ibs.c, from Linux 6.2 on */
static int judge_ibs(const struct perf_event_attr *attr) {
    bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
                    attr->exclude_host || attr->exclude_guest;
    return excludes || !attr->sample_period ? EINVAL : 0;
}

/* amd_pmu_hw_config in arch/x86/events/amd/core.c, and forward_event_to_ibs */
static int judge_amd(const struct request *request) {
    if (request->pmu == IBS_OP_TYPE) return judge_ibs(request->attr);
    if (request->pmu != PERF_TYPE_RAW) return ENOENT;
    if (request->attr->precise_ip > 2) return EOPNOTSUPP;
    if (request->attr->precise_ip) {
        bool is_raw_op = !request->generic && (request->config == AMD_CYCLES || request->config == AMD_MICRO_OPS);
        return is_raw_op || is_generic(request, PERF_COUNT_HW_CPU_CYCLES) ? judge_ibs(request->attr) : ENOENT;
    }
    return is_generic(request, PERF_COUNT_HW_BUS_CYCLES) ? ENOENT : 0;
}

static bool is_cycles_or_instructions(const struct request *request) {
    return is_generic(request, PERF_COUNT_HW_CPU_CYCLES) || is_generic(request, PERF_COUNT_HW_INSTRUCTIONS);
}

/* drivers/perf/apple_m1_cpu_pmu.c, whose refusal arm_pmu.c turns into EOPNOTSUPP */
static int judge_apple(const struct request *request) {
    if (request->pmu != FIRESTORM_TYPE && request->pmu != ICESTORM_TYPE) return ENOENT;
    if (request->generic && !is_cycles_or_instructions(request)) return ENOENT;
    return request->attr->exclude_guest ? 0 : EOPNOTSUPP;
}

/* A hypervisor that passes on two events and no interrupt: PERF_PMU_CAP_NO_INTERRUPT in kernel/events/core.c */
static int judge_counting_vm(const struct request *request) {
    if (request->pmu != PERF_TYPE_RAW || !is_cycles_or_instructions(request)) return ENOENT;
    return request->attr->sample_period ? EOPNOTSUPP : judge_x86(request, 0);
}

/* The one CPU of a type of core, or ANY_CPU. */
static int cpu_of(uint32_t pmu) {
    if (pmu == FIRESTORM_TYPE || (pmu == PERF_TYPE_RAW && machine_is("HybridIntel"))) return 0;
    return pmu == ATOM_TYPE || pmu == ICESTORM_TYPE ? 1 : ANY_CPU;
}

/* Zero, or the error that the driver gives. */
static int judge(const struct request *request) {
    int own_cpu = cpu_of(request->pmu);
    if (own_cpu != ANY_CPU && request->cpu != ANY_CPU && request->cpu != own_cpu) return ENOENT;
    const struct event *leader = request->leader;
    if (leader && leader->pmu != PERF_TYPE_SOFTWARE && leader->pmu != request->pmu) return EINVAL;
    if (leader && leader->counters == COUNTERS) return EINVAL;
    if (machine_is("HybridIntel")) return judge_intel(request);
    if (machine_is("Apple")) return judge_apple(request);
    if (machine_is("CountingVm")) return judge_counting_vm(request);
    if (machine_is("SilentVm")) return request->pmu == PERF_TYPE_RAW ? judge_x86(request, 0) : ENOENT;
    return judge_amd(request);
}

static struct request understand(const struct perf_event_attr *attr, int cpu, int group) {
    struct request request = {.attr = attr, .cpu = cpu, .pmu = attr->type, .config = attr->config};
    request.leader = group >= 0 && group < MOST_DESCRIPTORS ? &events[group] : NULL;
    request.generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (request.generic) {
        uint32_t first = machine_is("Apple") ? ICESTORM_TYPE : PERF_TYPE_RAW;
        uint32_t named = (uint32_t)(attr->config >> PERF_PMU_TYPE_SHIFT);
        request.pmu = named ? named : first;
        request.config &= PERF_HW_EVENT_MASK;
    } else if (attr->type != PERF_TYPE_RAW && (attr->type < ATOM_TYPE || attr->type > IBS_OP_TYPE)) {
        request.pmu = PERF_TYPE_SOFTWARE;
    }
    return request;
}

/* An event that opens, has a ring and runs, and to which nothing ever happens. */
static void silence(struct perf_event_attr *attr) {
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_DUMMY;
}

/* The real CPU that stands for the one asked for. A task's event of one type of core is confined to that type's CPU,
 * which gives it the times enabled and running that the real one has. */
static int place(const struct request *request) {
    if (request->cpu != ANY_CPU) return machine_is("ManyCpus") ? request->cpu % REAL_CPUS : request->cpu;
    const struct event *leader = request->leader;
    if (!leader || leader->asked_cpu != ANY_CPU) return cpu_of(request->pmu);
    if (leader->real_cpu == ANY_CPU && cpu_of(request->pmu) != ANY_CPU) {
        (void)fputs("mock PMU: cannot move a software leader to one type of core; put the hardware event first\n", stderr);
        abort();
    }
    return leader->real_cpu;
}

/* What MOCK_PMU_WEIGHTS has for an event, or else 1. */
static uint64_t weight_of(const struct request *request) {
    char *text = getenv("MOCK_PMU_WEIGHTS");
    while (text && *text && request->pmu != PERF_TYPE_SOFTWARE) {
        uint64_t config = strtoull(text, &text, 16);
        if (*text != '=') break;
        uint64_t weight = strtoull(text + 1, &text, 10);
        if (config == request->config) return weight;
    }
    return 1;
}

static long open_event(const struct perf_event_attr *asked, long pid, int cpu, int group, long flags) {
    union {
        struct perf_event_attr attr;
        char bytes[512];
    } real = {0};
    if (asked->size > sizeof real) {
        errno = E2BIG;
        return -1;
    }
    memcpy(&real, asked, asked->size ? asked->size : PERF_ATTR_SIZE_VER0);
    struct request request = understand(asked, cpu, group);
    bool is_hardware = request.pmu != PERF_TYPE_SOFTWARE;
    if (is_hardware) {
        real.attr.type = PERF_TYPE_SOFTWARE;
        real.attr.config = PERF_COUNT_SW_PAGE_FAULTS;
        real.attr.precise_ip = 0;
        if (machine_is("SilentVm")) silence(&real.attr);
    }
    if (cpu >= REAL_CPUS && machine_is("ManyCpus")) {
        /* No task runs there, and the real CPU behind it must not report its tasks twice. */
        silence(&real.attr);
        real.attr.mmap = real.attr.mmap2 = real.attr.mmap_data = real.attr.comm = real.attr.task = 0;
        real.attr.context_switch = real.attr.namespaces = real.attr.cgroup = real.attr.ksymbol = real.attr.bpf_event = 0;
    }
    int refusal = is_hardware ? judge(&request) : 0;
    int real_cpu = refusal ? cpu : place(&request);
    /* The kernel checks permissions before it asks the driver, so its own refusal comes first. */
    long fd = real_syscall(SYS_perf_event_open, &real, pid, (long)real_cpu, refusal ? -1L : (long)group, flags);
    if (fd < 0) return fd;
    if (refusal || fd >= MOST_DESCRIPTORS) {
        close((int)fd);
        errno = refusal ? refusal : EMFILE;
        return -1;
    }
    events[fd] = (struct event){
        .pmu = request.pmu,
        .asked_cpu = cpu,
        .real_cpu = real_cpu,
        .counters = is_hardware,
        .is_slots = is_hardware && !request.generic && request.config == INTEL_SLOTS,
        .samples = asked->sample_period != 0,
        .members = 1,
        .weights = {weight_of(&request)},
        .read_format = asked->read_format,
    };
    if (request.leader && events[group].members < MOST_MEMBERS)
        events[group].weights[events[group].members++] = events[fd].weights[0];
    if (request.leader) events[group].counters += is_hardware;
    return fd;
}

/* Weighs the answers that have both times and no ids. A group's values follow the times, and a lone one leads them. */
ssize_t read(int fd, void *buffer, size_t size) {
    if (!real_syscall) start();
    ssize_t length = real_syscall(SYS_read, (long)fd, buffer, size);
    if (length <= 0 || fd >= MOST_DESCRIPTORS || !events[fd].members || !getenv("MOCK_PMU_WEIGHTS")) return length;
    const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    uint64_t *words = buffer;
    if (events[fd].read_format == times) words[0] *= events[fd].weights[0];
    if (events[fd].read_format == (times | PERF_FORMAT_GROUP))
        for (uint64_t index = 0; index < words[0] && index < MOST_MEMBERS; index++)
            words[3 + index] *= events[fd].weights[index];
    return length;
}

int close(int fd) {
    if (!real_syscall) start();
    if (fd >= 0 && fd < MOST_DESCRIPTORS && events[fd].members) events[fd].members = 0;
    return (int)real_syscall(SYS_close, (long)fd);
}

long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int index = 0; index < 5; index++) rest[index] = va_arg(list, long);
    va_end(list);
    /* Another library's constructor may call before ours has run. */
    if (!real_syscall) start();
    if (number == SYS_perf_event_open && first) return open_event(first, rest[0], (int)rest[1], (int)rest[2], rest[3]);
    return real_syscall(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
