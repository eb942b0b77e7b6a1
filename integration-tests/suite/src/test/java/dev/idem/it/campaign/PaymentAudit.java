package dev.idem.it.campaign;

import dev.idem.it.campaign.Checkout.Cart;
import dev.idem.it.campaign.PaymentCampaign.Fault;
import dev.idem.it.campaign.PaymentCampaign.Strike;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.jdbc.core.DataClassRowMapper;
import org.springframework.jdbc.core.JdbcTemplate;

/** Compares the orders and receipts with the gateway's ledger, and with what the clients were told. */
final class PaymentAudit {

    enum Harm {
        DOUBLE_ORDER,
        DOUBLE_CHARGE,
        /** A charge that no paid order names. */
        CHARGE_WITHOUT_ORDER,
        /** An order that is paid by no charge, or declined though its card is good. */
        WRONG_ENDING,
        UNFINISHED_ORDER,
        ENDED_TWICE,
        /** The asking form sent its request again without having heard that the gateway lacks it. */
        SENT_WITHOUT_ASKING,
        MISSING_RECEIPT,
        DOUBLE_RECEIPT,
        /** A receipt with other values than its payment, or for an order that is not paid. */
        WRONG_RECEIPT,
        RECEIPT_OUT_OF_ORDER,
        /** A client's success that does not match the order, or a repeat that got no result. */
        WRONG_ANSWER,
        /** A client that never retried was told that its payment goes on, and there is no order. */
        BROKEN_PROMISE
    }

    /** What shows that the campaign has reached the cases that it is for. */
    enum Seen {
        BEGUN,
        DECLINED,
        ASKED_AND_NOT_FOUND,
        FINISHED_WITH_NO_CLIENT,
        FINISHED_BY_ANOTHER_INSTANCE,
        PAYMENT_ACROSS_VERSIONS,
        RECEIPT_ACROSS_VERSIONS
    }

    /**
     * What the audit found.
     *
     * @param interrupted by fault, the payments that it caught between their order and their ending
     * @param begunAfter the begun payments of clients that never retried, by what those were told
     * @param harm the references of the payments that came to harm
     * @param leftOver the rows in {@code idem_work}
     */
    record Report(
            int payments,
            Map<Fault, Integer> faults,
            Map<Gateway.Fault, Integer> gatewayFaults,
            Map<Fault, Integer> interrupted,
            Map<Seen, Integer> seen,
            Map<String, Integer> begunAfter,
            Map<Harm, List<String>> harm,
            int leftOver) {}

    /** A row of {@code purchase}. The values that are boxed are null until it has ended. */
    record Order(
            String id,
            String ref,
            String charge,
            int endings,
            Integer place,
            long begunBy,
            long begunAt,
            Long endedBy,
            Long endedAt,
            Boolean unprompted) {}

    record Receipt(String ref, int customer, int amount, long handledBy) {}

    private final Map<String, Gateway.Line> ledger;
    private final List<Cart> carts;
    private final List<Strike> strikes;
    private final Clients clients;
    private final Map<String, List<Order>> orders;
    private final List<Receipt> receiptsAsTheyCame;
    private final List<String> outcomesBeforeRepeats;
    private final Set<Long> oldProcesses;
    private final Map<Harm, List<String>> harm = new EnumMap<>(Harm.class);
    private final Map<Seen, Integer> seen = new EnumMap<>(Seen.class);
    private final Map<Fault, Integer> interrupted = new EnumMap<>(Fault.class);
    private final Map<String, Integer> begunAfter = new TreeMap<>();

    /** Reads the rows at once. */
    PaymentAudit(
            JdbcTemplate jdbc,
            Map<String, Gateway.Line> ledger,
            List<Cart> carts,
            List<Strike> strikes,
            Clients clients) {
        this.ledger = ledger;
        this.carts = carts;
        this.strikes = strikes;
        this.clients = clients;
        orders = jdbc.query("SELECT * FROM purchase", new DataClassRowMapper<>(Order.class)).stream()
                .collect(Collectors.groupingBy(Order::ref));
        receiptsAsTheyCame =
                jdbc.query("SELECT * FROM receipt ORDER BY arrival", new DataClassRowMapper<>(Receipt.class));
        outcomesBeforeRepeats =
                IntStream.range(0, carts.size()).mapToObj(clients::lastOutcome).toList();
        oldProcesses = strikes.stream()
                .filter(Strike::ofOldVersion)
                .map(Strike::process)
                .collect(Collectors.toSet());
    }

    boolean hasOrder(int payment) {
        return orders.containsKey(carts.get(payment).ref());
    }

    Report report(int leftOver) {
        Map<String, List<Receipt>> receipts = receiptsAsTheyCame.stream().collect(Collectors.groupingBy(Receipt::ref));
        for (int i = 0; i < carts.size(); i++) {
            Cart cart = carts.get(i);
            List<Order> made = orders.getOrDefault(cart.ref(), List.of());
            Order order = made.isEmpty() ? null : made.get(0);
            Gateway.Line line = ledger.getOrDefault(cart.ref(), Gateway.Line.NONE);
            flag(made.size() > 1, Harm.DOUBLE_ORDER, cart.ref());
            checkCharges(cart, order, line);
            checkReceipts(cart, order, receipts.getOrDefault(cart.ref(), List.of()));
            checkAnswers(i, order);
            if (order != null) {
                checkEnding(cart, order, line);
            }
        }
        checkOrderOfReceipts();
        Map<Fault, Integer> faults = new EnumMap<>(Fault.class);
        strikes.forEach(strike -> faults.merge(strike.fault(), 1, Integer::sum));
        Map<Gateway.Fault, Integer> gatewayFaults = new EnumMap<>(Gateway.Fault.class);
        ledger.values().forEach(line -> line.faults().forEach(fault -> gatewayFaults.merge(fault, 1, Integer::sum)));
        return new Report(carts.size(), faults, gatewayFaults, interrupted, seen, begunAfter, harm, leftOver);
    }

    private void checkCharges(Cart cart, Order order, Gateway.Line line) {
        flag(line.charges().size() > 1, Harm.DOUBLE_CHARGE, cart.ref());
        flag(
                line.charges().stream().anyMatch(charge -> order == null || !charge.equals(order.charge())),
                Harm.CHARGE_WITHOUT_ORDER,
                cart.ref());
        flag(cart.asks() && line.sent() > 1 + line.notFound(), Harm.SENT_WITHOUT_ASKING, cart.ref());
        count(line.notFound() > 0, Seen.ASKED_AND_NOT_FOUND);
    }

    private void checkReceipts(Cart cart, Order order, List<Receipt> receipts) {
        boolean paid = order != null && order.charge() != null;
        flag(paid && receipts.isEmpty(), Harm.MISSING_RECEIPT, cart.ref());
        flag(receipts.size() > 1, Harm.DOUBLE_RECEIPT, cart.ref());
        for (Receipt receipt : receipts) {
            flag(
                    !paid || receipt.customer() != cart.customer() || receipt.amount() != cart.amount(),
                    Harm.WRONG_RECEIPT,
                    cart.ref());
            count(paid && crossesVersions(order.endedBy(), receipt.handledBy()), Seen.RECEIPT_ACROSS_VERSIONS);
        }
    }

    private void checkAnswers(int payment, Order order) {
        String ref = carts.get(payment).ref();
        Set<String> right = order == null ? Set.of() : Set.of(Checkout.answer(order.id(), order.charge()));
        boolean retries = PaymentCampaign.retries(payment);
        String told = outcomesBeforeRepeats.get(payment);
        Set<String> got = clients.successes(payment);
        flag(
                !got.equals(right) || (retries && order == null),
                Harm.WRONG_ANSWER,
                "%s: %s, then %s, with %s for %s".formatted(ref, told, clients.lastOutcome(payment), got, right));
        flag(order == null && told.equals("409 in-progress"), Harm.BROKEN_PROMISE, ref);
        if (!retries && order != null) {
            begunAfter.merge(told, 1, Integer::sum);
        }
    }

    private void checkEnding(Cart cart, Order order, Gateway.Line line) {
        count(true, Seen.BEGUN);
        flag(order.endings() == 0, Harm.UNFINISHED_ORDER, cart.ref());
        flag(order.endings() > 1, Harm.ENDED_TWICE, cart.ref());
        if (order.endings() == 0) {
            return;
        }
        boolean declined = order.charge() == null;
        flag(
                declined
                        ? !cart.card().equals(Gateway.BAD_CARD)
                        : !line.charges().contains(order.charge()),
                Harm.WRONG_ENDING,
                cart.ref());
        count(declined, Seen.DECLINED);
        count(order.unprompted(), Seen.FINISHED_WITH_NO_CLIENT);
        count(order.begunBy() != order.endedBy(), Seen.FINISHED_BY_ANOTHER_INSTANCE);
        count(crossesVersions(order.begunBy(), order.endedBy()), Seen.PAYMENT_ACROSS_VERSIONS);
        // A payment that the gateway has failed may have been waiting for its next try, and not running.
        if (line.faults().isEmpty()) {
            strikes.stream()
                    .filter(strike -> interrupts(strike, order))
                    .findFirst()
                    .ifPresent(strike -> interrupted.merge(strike.fault(), 1, Integer::sum));
        }
    }

    /** A payment that ended soon after a fault was ordered may have ended before the signal came. */
    private static boolean interrupts(Strike strike, Order order) {
        return (strike.fault() == Fault.DATABASE_CRASH || strike.process() == order.begunBy())
                && order.begunAt() <= strike.atMillis()
                && order.endedAt() > strike.atMillis() + PaymentCampaign.LEASE_MILLIS / 2;
    }

    private void checkOrderOfReceipts() {
        Map<Integer, Integer> lastPlaceOfCustomer = new HashMap<>();
        for (Receipt receipt : receiptsAsTheyCame) {
            orders.getOrDefault(receipt.ref(), List.of()).stream()
                    .filter(order -> order.place() != null)
                    .forEach(order -> {
                        Integer last = lastPlaceOfCustomer.put(receipt.customer(), order.place());
                        flag(last != null && last > order.place(), Harm.RECEIPT_OUT_OF_ORDER, receipt.ref());
                    });
        }
    }

    private boolean crossesVersions(long from, long to) {
        return oldProcesses.contains(from) && !oldProcesses.contains(to);
    }

    private void flag(boolean found, Harm kind, String ref) {
        if (found) {
            harm.computeIfAbsent(kind, unused -> new ArrayList<>()).add(ref);
        }
    }

    private void count(boolean found, Seen kind) {
        if (found) {
            seen.merge(kind, 1, Integer::sum);
        }
    }
}
