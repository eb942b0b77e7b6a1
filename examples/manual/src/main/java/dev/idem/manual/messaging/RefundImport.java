package dev.idem.manual.messaging;

import dev.idem.Idem;
import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class RefundImport {
    private final Idem idem;
    private final JdbcTemplate jdbc;

    public RefundImport(Idem idem, JdbcTemplate jdbc) {
        this.idem = idem;
        this.jdbc = jdbc;
    }

    @Transactional
    public void importRefunds(List<Refund> refunds) {
        idem.forEachNew("refund-import", refunds, Refund::number, this::saveAll);
    }

    private void saveAll(List<Refund> refunds) {
        jdbc.batchUpdate(
                "INSERT INTO refund (refund_no, amount) VALUES (?, ?)",
                refunds.stream()
                        .map(refund -> new Object[] {refund.number(), refund.amount()})
                        .toList());
    }
}
