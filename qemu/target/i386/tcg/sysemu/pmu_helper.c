/*
 * A model of Intel's architectural performance monitoring, version 2, for TCG
 *
 * Translated code only counts down env->pmu.left, the instructions that can run
 * before a counter may overflow or an interrupt is due. Everything here first
 * brings the counters up to date from that, and last sets it afresh.
 * docs/system/i386/intel-pmu.rst says what there is and is not.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/i386/apic.h"
#include "hw/registerfields.h"
#include "tcg/helper-tcg.h"

/* IA32_PERFEVTSELx */
FIELD(SEL, EVENT, 0, 16) /* with its unit mask */
FIELD(SEL, USR, 16, 1)
FIELD(SEL, OS, 17, 1)
FIELD(SEL, EDGE, 18, 1)
FIELD(SEL, INT, 20, 1)
FIELD(SEL, ANY, 21, 1)   /* reserved before version 3 */
FIELD(SEL, EN, 22, 1)
FIELD(SEL, INV, 23, 1)
FIELD(SEL, CMASK, 24, 8)

/* Each counter's four bits of IA32_FIXED_CTR_CTRL */
FIELD(FIXED, OS, 0, 1)
FIELD(FIXED, USR, 1, 1)
FIELD(FIXED, PMI, 3, 1)

#define EVENT_CORE_CYCLES   0x003c
#define EVENT_REF_CYCLES    0x013c
#define EVENT_INSTRUCTIONS  0x00c0

#define NR_COUNTERS     (TCG_PMU_GP_COUNTERS + MAX_FIXED_COUNTERS)
#define COUNTER_MASK    MAKE_64BIT_MASK(0, TCG_PMU_WIDTH)
#define SEL_VALID       (UINT32_MAX & ~R_SEL_ANY_MASK)
#define FIXED_VALID     0xbbb
/* The global MSRs have a bit for each counter. */
#define GLOBAL_FIXED    32
#define GLOBAL_VALID    (MAKE_64BIT_MASK(0, TCG_PMU_GP_COUNTERS) | \
                         MAKE_64BIT_MASK(GLOBAL_FIXED, MAX_FIXED_COUNTERS))
/* ClrOvfBuffer and ClrCondChgd */
#define OVF_CTRL_VALID  (GLOBAL_VALID | MAKE_64BIT_MASK(62, 2))
#define RDPMC_FIXED     (1u << 30)

typedef struct Counter {
    uint64_t *value;
    uint64_t global_bit;
    bool os, usr, pmi;
} Counter;

static bool counts_instructions(uint64_t sel)
{
    uint32_t event = FIELD_EX64(sel, SEL, EVENT);

    return !(sel & (R_SEL_EDGE_MASK | R_SEL_INV_MASK | R_SEL_CMASK_MASK)) &&
           (event == EVENT_CORE_CYCLES || event == EVENT_REF_CYCLES ||
            event == EVENT_INSTRUCTIONS);
}

/* Describe counter @i, of which the fixed ones come last. Is it counting? */
static bool get_counter(CPUX86State *env, int i, Counter *c)
{
    if (i < TCG_PMU_GP_COUNTERS) {
        uint64_t sel = env->msr_gp_evtsel[i];

        if (!(sel & R_SEL_EN_MASK) || !counts_instructions(sel)) {
            return false;
        }
        *c = (Counter) {
            &env->msr_gp_counters[i], BIT_ULL(i),
            sel & R_SEL_OS_MASK, sel & R_SEL_USR_MASK, sel & R_SEL_INT_MASK,
        };
    } else {
        int n = i - TCG_PMU_GP_COUNTERS;
        uint64_t ctrl = env->msr_fixed_ctr_ctrl >> 4 * n;

        *c = (Counter) {
            &env->msr_fixed_counters[n], BIT_ULL(GLOBAL_FIXED + n),
            ctrl & R_FIXED_OS_MASK, ctrl & R_FIXED_USR_MASK,
            ctrl & R_FIXED_PMI_MASK,
        };
    }
    return (c->os || c->usr) && (env->msr_global_ctrl & c->global_bit);
}

/* An overflow can only be at the last of the instructions that have run. */
static void catch_up(CPUX86State *env)
{
    X86PMUState *pmu = &env->pmu;
    int32_t all = pmu->budget - pmu->left;
    Counter c;

    pmu->pmi_wait -= all;
    pmu->ipi_wait -= all;

    for (int i = 0; i < NR_COUNTERS; i++) {
        if (!get_counter(env, i, &c)) {
            continue;
        }
        *c.value += (c.usr ? pmu->user : 0) + (c.os ? all - pmu->user : 0);
        if (*c.value <= COUNTER_MASK) {
            continue;
        }

        *c.value &= COUNTER_MASK;
        env->msr_global_status |= c.global_bit;
        if (c.pmi && !pmu->pmi_held) {
            pmu->pmi_held = true;
            pmu->pmi_wait = env_archcpu(env)->pmu_skid;
        }
    }
    pmu->budget = pmu->left;
    pmu->user = 0;
}

static void plan(CPUX86State *env)
{
    X86PMUState *pmu = &env->pmu;
    int64_t left = INT64_MAX;
    Counter c;

    for (int i = 0; i < NR_COUNTERS; i++) {
        if (get_counter(env, i, &c)) {
            left = MIN(left, (int64_t)(COUNTER_MASK + 1 - *c.value));
        }
    }
    if (pmu->pmi_held) {
        left = MIN(left, MAX(pmu->pmi_wait, 0));
    }
    if (pmu->ipi_held) {
        left = MIN(left, MAX(pmu->ipi_wait, 0));
    }

    env->hflags = deposit32(env->hflags, HF_PMU_SHIFT, 1, left != INT64_MAX);
    pmu->budget = pmu->left = MIN(left, INT32_MAX);
}

/* The caller is about to leave the block, which is what -icount asks for. */
static void deliver(CPUX86State *env, bool pmi, bool ipi)
{
    DeviceState *apic = env_archcpu(env)->apic_state;

    env->pmu.pmi_held &= !pmi;
    env->pmu.ipi_held &= !ipi;
    if (!apic || !(pmi || ipi)) {
        return;
    }

    env_cpu(env)->can_do_io = 1;
    qemu_mutex_lock_iothread();
    if (pmi) {
        apic_deliver_pmi(apic);
    }
    if (ipi) {
        apic_deliver_self_ipi(apic, env->pmu.ipi_vector);
    }
    qemu_mutex_unlock_iothread();
}

/* The block that was about to run is longer than env->pmu.left. */
G_NORETURN void helper_pmu_due(CPUX86State *env)
{
    CPUState *cs = env_cpu(env);
    X86PMUState *pmu = &env->pmu;

    cpu_restore_state(cs, GETPC());
    if (pmu->left) {
        cs->cflags_next_tb = (curr_cflags(cs) & ~CF_COUNT_MASK) | pmu->left;
        cpu_loop_exit_noexc(cs);
    }

    catch_up(env);
    /* An NMI between STI and HLT could make the guest miss its wakeup. */
    if (env->hflags & HF_INHIBIT_IRQ_MASK) {
        pmu->pmi_wait = MAX(pmu->pmi_wait, 1);
    }
    deliver(env, pmu->pmi_held && pmu->pmi_wait <= 0,
            pmu->ipi_held && pmu->ipi_wait <= 0);
    plan(env);
    cpu_loop_exit_noexc(cs);
}

/* No instructions are going to run down the waits. */
void x86_pmu_halt(CPUX86State *env)
{
    if (env->hflags & HF_PMU_MASK) {
        catch_up(env);
        deliver(env, env->pmu.pmi_held, env->pmu.ipi_held);
        plan(env);
    }
}

/* Return false if the APIC is to deliver it now. */
bool x86_pmu_hold_self_ipi(X86CPU *cpu, uint8_t vector)
{
    CPUX86State *env = &cpu->env;

    if (!cpu->enable_pmu || !cpu->pmu_ipi_delay) {
        return false;
    }
    if (env->pmu.ipi_held) {
        return vector == env->pmu.ipi_vector;
    }

    catch_up(env);
    env->pmu.ipi_held = true;
    env->pmu.ipi_vector = vector;
    env->pmu.ipi_wait = cpu->pmu_ipi_delay;
    plan(env);
    /* The blocks that this one is chained to may not count. */
    cpu_interrupt(CPU(cpu), CPU_INTERRUPT_EXITTB);
    return true;
}

/* Where an MSR is kept, and which of its bits may be set. */
static uint64_t *find_msr(CPUX86State *env, uint32_t msr, uint64_t *valid)
{
    switch (msr) {
    case MSR_P6_PERFCTR0 ... MSR_P6_PERFCTR0 + TCG_PMU_GP_COUNTERS - 1:
        *valid = COUNTER_MASK;
        return &env->msr_gp_counters[msr - MSR_P6_PERFCTR0];
    case MSR_P6_EVNTSEL0 ... MSR_P6_EVNTSEL0 + TCG_PMU_GP_COUNTERS - 1:
        *valid = SEL_VALID;
        return &env->msr_gp_evtsel[msr - MSR_P6_EVNTSEL0];
    case MSR_CORE_PERF_FIXED_CTR0 ... MSR_CORE_PERF_FIXED_CTR2:
        *valid = COUNTER_MASK;
        return &env->msr_fixed_counters[msr - MSR_CORE_PERF_FIXED_CTR0];
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        *valid = FIXED_VALID;
        return &env->msr_fixed_ctr_ctrl;
    case MSR_CORE_PERF_GLOBAL_STATUS:
        *valid = 0;
        return &env->msr_global_status;
    case MSR_CORE_PERF_GLOBAL_CTRL:
        *valid = GLOBAL_VALID;
        return &env->msr_global_ctrl;
    case MSR_CORE_PERF_GLOBAL_OVF_CTRL:
        *valid = OVF_CTRL_VALID;
        return &env->msr_global_ovf_ctrl;
    default:
        g_assert_not_reached();
    }
}

/* Return false for #GP. Without a PMU, TCG ignores these like any unknown MSR. */
bool x86_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val)
{
    uint64_t valid, *reg = find_msr(env, msr, &valid);

    if (!env_archcpu(env)->enable_pmu) {
        return true;
    }
    /* IA32_PMCx takes 32 bits, and extends their sign. */
    if (msr - MSR_P6_PERFCTR0 < TCG_PMU_GP_COUNTERS) {
        val = (int32_t)val & COUNTER_MASK;
    }
    if (!valid || (val & ~valid)) {
        return false;
    }

    catch_up(env);
    if (msr == MSR_CORE_PERF_GLOBAL_OVF_CTRL) {
        env->msr_global_status &= ~val;
    } else {
        *reg = val;
    }
    plan(env);
    return true;
}

uint64_t x86_pmu_rdmsr(CPUX86State *env, uint32_t msr)
{
    uint64_t valid;

    catch_up(env);
    plan(env);
    return *find_msr(env, msr, &valid);
}

void helper_pmu_rdpmc(CPUX86State *env)
{
    uint32_t index = env->regs[R_ECX] & ~RDPMC_FIXED;
    bool fixed = env->regs[R_ECX] & RDPMC_FIXED;
    uint64_t val;

    if (((env->hflags & HF_CPL_MASK) && !(env->cr[4] & CR4_PCE_MASK)) ||
        index >= (fixed ? MAX_FIXED_COUNTERS : TCG_PMU_GP_COUNTERS)) {
        raise_exception_ra(env, EXCP0D_GPF, GETPC());
    }
    cpu_svm_check_intercept_param(env, SVM_EXIT_RDPMC, 0, GETPC());

    val = x86_pmu_rdmsr(env, index + (fixed ? MSR_CORE_PERF_FIXED_CTR0
                                            : MSR_P6_PERFCTR0));
    env->regs[R_EAX] = (uint32_t)val;
    env->regs[R_EDX] = val >> 32;
}
