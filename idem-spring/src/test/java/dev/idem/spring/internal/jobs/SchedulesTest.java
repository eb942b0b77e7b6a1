package dev.idem.spring.internal.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.LongRange;
import org.springframework.scheduling.support.CronExpression;
import org.springframework.scheduling.support.CronTrigger;
import org.springframework.scheduling.support.SimpleTriggerContext;

/** Runs the schedules of several instances against one set of records, in simulated time. */
class SchedulesTest {
    /** Six hours before Europe's clocks go forward, and six before they go back. */
    private static final List<Instant> STARTS =
            List.of(Instant.parse("2027-03-27T19:00:00Z"), Instant.parse("2027-10-30T19:00:00Z"));

    private static final Instant START = STARTS.get(0);
    private static final ZoneId BERLIN = ZoneId.of("Europe/Berlin");

    @Provide
    Arbitrary<String> expressions() {
        return Arbitraries.of(
                "* * * * * *", "*/7 * * * * *", "0 30 2 * * *", "@hourly", "@monthly", "0,1 0 9 * * MON-FRI");
    }

    @Property(tries = 200)
    void eachCronTickThatAnyInstanceFiresHasOneRunHoweverEarlyOrLateItStarts(
            @ForAll("expressions") String expression, @ForAll Random random) {
        World world = new World(STARTS.get(random.nextInt(2)));
        List<CronInstance> instances = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            instances.add(new CronInstance(expression, world.clock(random.nextInt(20_000) - 10_000), random));
        }
        Set<Instant> fired = new TreeSet<>();
        List<Instant> ran = new ArrayList<>();
        for (int step = 0; step < 60; step++) {
            CronInstance next = instances.stream()
                    .min(Comparator.comparing(each -> each.startsAt))
                    .orElseThrow();
            world.now = next.startsAt;
            fired.add(next.due);
            if (next.schedule.claimRun(world, 0)) {
                ran.add(next.due);
            }
            next.scheduleNext();
        }
        assertThat(ran).containsExactlyInAnyOrderElementsOf(fired);
    }

    @Example
    void runsThatStartOnThreadsOfTheirOwnAfterTheNextTickIsKnownStillHaveOneTickEach() {
        World world = new World(START);
        SimpleTriggerContext context = new SimpleTriggerContext(world.clock(0));
        CronSchedule schedule = new CronSchedule(new CronTrigger("* * * * * *"));
        for (int i = 0; i < 3; i++) {
            Instant tick = schedule.nextExecution(context);
            context.update(tick, tick, tick);
        }
        world.now = START.plusMillis(2500);

        assertThat(schedule.claimRun(world, 0)).isTrue();
        assertThat(schedule.claimRun(world, 0)).isTrue();
        assertThat(world.records).containsOnlyKeys("cron " + START.plusSeconds(1), "cron " + START.plusSeconds(2));
    }

    @Property(tries = 200)
    void aCronRunOfAnyLatenessTakesNoFutureTickAndNoneWhoseRecordMayBeGone(
            @ForAll("expressions") String expression, @ForAll @IntRange(max = 7200) int secondsLate) {
        CronExpression cron = CronExpression.parse(expression);
        UnaryOperator<Instant> next = after -> cron.next(after.atZone(BERLIN)).toInstant();
        Instant due = next.apply(START);
        Instant now = due.plusSeconds(secondsLate);

        Instant tick = Ticks.ofCron(due, now, next);

        assertThat(tick).isBetween(due, now).isEqualTo(next.apply(tick.minusMillis(1)));
        assertThat(tick.plus(Ticks.ttlOfCron(tick, next.apply(tick)))).isAfter(now.plus(Ticks.CLOCK_SKEW));
        if (now.isBefore(next.apply(due).plus(Ticks.LATENESS))) {
            assertThat(tick).isEqualTo(due);
        }
    }

    @Property
    void aRunAtAFixedRateOfAnyLatenessTakesNoFutureTickAndNoneWhoseRecordsMayBeGone(
            @ForAll @LongRange(min = 1, max = 100_000_000) long periodMillis,
            @ForAll @LongRange(max = 1_000_000_000) long millisLate) {
        Duration period = Duration.ofMillis(periodMillis);
        Instant now = START.plusMillis(millisLate);

        Instant tick = Ticks.ofRate(START, now, period);

        assertThat(tick).isBetween(START, now);
        assertThat(Duration.between(START, tick).toMillis() % periodMillis).isZero();
        Instant periodBefore = Instant.EPOCH.plus(period.multipliedBy(Ticks.numberOfPeriod(tick, period) - 1));
        assertThat(periodBefore.plus(Ticks.ttlOfRate(period))).isAfter(now.plus(Ticks.CLOCK_SKEW));
    }

    @Property(tries = 200)
    void aLoneInstanceLosesNoRunAtAFixedRateAndAsksTheStoreOnceForEach(
            @ForAll @LongRange(min = 1, max = 100_000_000) long periodMillis, @ForAll Random random) {
        World world = new World(START.plusNanos(random.nextInt(1_000_000_000)));
        Instant start = world.now;
        RateSchedule schedule = new RateSchedule(start, Duration.ofMillis(periodMillis), world.clock(0));
        for (int run = 0; run < 50; run++) {
            Instant startsAt = start.plusMillis(run * periodMillis + jitter(random));
            world.now = startsAt.isAfter(world.now) ? startsAt : world.now;
            assertThat(schedule.claimRun(world, 0)).isTrue();
        }
        assertThat(world.calls).isEqualTo(51);
    }

    @Property(tries = 300)
    void atAFixedRateTheTicksThatRunAreAPeriodApartWheneverInstancesStartAndStop(
            @ForAll @LongRange(min = 1, max = 1_000_000) long periodMillis, @ForAll Random random) {
        Duration period = Duration.ofMillis(periodMillis);
        World world = new World(START);
        List<Firing> firings = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            int skew = random.nextInt(10_000) - 5_000;
            Instant start = START.plusMillis((long) (random.nextDouble() * 20 * periodMillis));
            RateSchedule schedule = new RateSchedule(start, period, world.clock(skew));
            Instant at = Instant.MIN;
            for (int run = 0, runs = 1 + random.nextInt(30); run < runs; run++) {
                Instant due = start.plus(period.multipliedBy(run));
                Instant wanted = due.plusMillis(jitter(random) - skew);
                at = wanted.isAfter(at) ? wanted : at;
                firings.add(new Firing(schedule, due, at));
            }
        }

        List<Instant> ran = ticksThatRun(world, firings);

        assertThat(ran).isNotEmpty();
        for (int i = 1; i < ran.size(); i++) {
            assertThat(Duration.between(ran.get(i - 1), ran.get(i))).isGreaterThanOrEqualTo(period);
        }
    }

    @Property
    void atAFixedRateAnotherInstanceTakesOverWithinTwoPeriodsAndNotWithinOne(
            @ForAll @IntRange(max = 59_999) int firstPhase, @ForAll @IntRange(max = 59_999) int secondPhase) {
        Duration period = Duration.ofMinutes(1);
        World world = new World(START);
        List<Firing> firings = new ArrayList<>();
        Instant first = START.plusMillis(firstPhase);
        firings.add(new Firing(new RateSchedule(first, period, world.clock(0)), first, first));
        Instant second = first.plusMillis(secondPhase);
        RateSchedule survivor = new RateSchedule(second, period, world.clock(0));
        for (int run = 0; run < 3; run++) {
            Instant due = second.plus(period.multipliedBy(run));
            firings.add(new Firing(survivor, due, due));
        }

        assertThat(ticksThatRun(world, firings)).containsExactly(first, second.plus(period), second.plusSeconds(120));
    }

    @Example
    void aJobThatRunsEachSecondKeepsAboutTwentyMinutesOfRecords() {
        World world = new World(START);
        RateSchedule schedule = new RateSchedule(START, Duration.ofSeconds(1), world.clock(0));
        for (int second = 0; second < 3600; second++) {
            world.now = START.plusSeconds(second);
            assertThat(schedule.claimRun(world, 0)).isTrue();
        }
        assertThat(world.records.values().stream().filter(world::isLive).count())
                .isBetween(1200L, 1210L);
        assertThat(Ticks.ttlOfCron(START, START.plusSeconds(1))).hasSeconds(1201);
    }

    @Property
    void theRecordOfAFixedDelayEndsJustBeforeTheDelayDoes(@ForAll @LongRange(min = 10) long millis) {
        Duration delay = Duration.ofMillis(millis);
        assertThat(Ticks.ttlOfDelay(delay))
                .isBetween(delay.minus(delay.dividedBy(100)).minusMillis(5), delay.minusMillis(5));
    }

    /** A run mostly starts within milliseconds of its tick, before or after, and now and then minutes late. */
    private static int jitter(Random random) {
        return random.nextInt(5) == 0 ? random.nextInt(500_000) : random.nextInt(40) - 20;
    }

    private static List<Instant> ticksThatRun(World world, List<Firing> firings) {
        List<Instant> ran = new ArrayList<>();
        firings.sort(Comparator.comparing(Firing::at));
        for (Firing firing : firings) {
            world.now = firing.at;
            if (firing.schedule.claimRun(world, 0)) {
                ran.add(firing.due);
            }
        }
        ran.sort(null);
        return ran;
    }

    private record Firing(Schedule schedule, Instant due, Instant at) {}

    private static final class CronInstance {
        final CronSchedule schedule;
        final SimpleTriggerContext context;
        final SkewedClock clock;
        final Random random;
        Instant due;
        Instant startsAt;

        CronInstance(String expression, SkewedClock clock, Random random) {
            this.schedule = new CronSchedule(new CronTrigger(expression, BERLIN));
            this.context = new SimpleTriggerContext(clock);
            this.clock = clock;
            this.random = random;
            scheduleNext();
        }

        void scheduleNext() {
            if (due != null) {
                context.update(due, clock.instant(), clock.instant());
            }
            due = schedule.nextExecution(context);
            startsAt = due.plusMillis(jitter(random) - clock.skewMillis);
        }
    }

    /** The true time, and records that expire by it. */
    private static final class World implements Schedule.Records {
        record Entry(Instant tick, Instant expiry) {}

        final Map<String, Entry> records = new HashMap<>();
        Instant now;
        int calls;

        World(Instant now) {
            this.now = now;
        }

        SkewedClock clock(int skewMillis) {
            return new SkewedClock(this, skewMillis);
        }

        boolean isLive(Entry entry) {
            return entry != null && entry.expiry.isAfter(now);
        }

        @Override
        public boolean claim(String key, Duration ttl) {
            return putIfAbsent(key, Schedule.NO_RUN, ttl) == null;
        }

        @Override
        public boolean claimUntilRunEnds(String key, Duration ttl) {
            return claim(key, ttl);
        }

        @Override
        public Instant putIfAbsent(String key, Instant tick, Duration ttl) {
            calls++;
            if (isLive(records.get(key))) {
                return records.get(key).tick;
            }
            records.put(key, new Entry(tick, now.plus(ttl)));
            return null;
        }
    }

    private static final class SkewedClock extends Clock {
        final World world;
        final int skewMillis;

        SkewedClock(World world, int skewMillis) {
            this.world = world;
            this.skewMillis = skewMillis;
        }

        @Override
        public Instant instant() {
            return world.now.plusMillis(skewMillis);
        }

        @Override
        public ZoneId getZone() {
            return ZoneOffset.UTC;
        }

        @Override
        public Clock withZone(ZoneId zone) {
            throw new UnsupportedOperationException();
        }
    }
}
