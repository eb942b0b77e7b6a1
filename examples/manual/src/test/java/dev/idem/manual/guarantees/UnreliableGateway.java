package dev.idem.manual.guarantees;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Loses a request or its answer when a test says so. Like a real gateway, it repeats a decline for the same key. */
final class UnreliableGateway implements Gateway {

    enum Loss {
        NOTHING,
        REQUEST,
        ANSWER
    }

    static final String BAD_CARD = "bad";

    final Map<String, Charge> charges = new HashMap<>();
    final Map<String, Refund> refunds = new HashMap<>();
    int received;

    private final Set<String> declined = new HashSet<>();
    private Loss next = Loss.NOTHING;

    void loseNext(Loss loss) {
        next = loss;
    }

    void clear() {
        charges.clear();
        refunds.clear();
        received = 0;
    }

    @Override
    public Charge charge(String key, String card, long amount) {
        return send(() -> {
            if (card.equals(BAD_CARD) || declined.contains(key)) {
                declined.add(key);
                throw new CardDeclined();
            }
            return charges.computeIfAbsent(key, id -> new Charge(id, amount));
        });
    }

    @Override
    public Optional<Charge> findCharge(String key) {
        return Optional.ofNullable(charges.get(key));
    }

    @Override
    public Refund refund(String key, long amount) {
        return send(() -> refunds.computeIfAbsent(key, id -> new Refund(id, amount)));
    }

    @Override
    public Optional<Refund> findRefund(String key) {
        return Optional.ofNullable(refunds.get(key));
    }

    private <T> T send(Supplier<T> request) {
        Loss loss = next;
        next = Loss.NOTHING;
        if (loss == Loss.REQUEST) {
            throw new IllegalStateException("timed out");
        }
        received++;
        T answer = request.get();
        if (loss == Loss.ANSWER) {
            throw new IllegalStateException("timed out");
        }
        return answer;
    }
}
