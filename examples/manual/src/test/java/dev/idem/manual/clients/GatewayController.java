package dev.idem.manual.clients;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The payment gateway that the examples call. It honours keys, because Idem guards it. */
@RestController
class GatewayController {

    private final JdbcTemplate jdbc;

    GatewayController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/gateway/payouts")
    @Idempotent(anonymous = true)
    @Transactional
    public void pay(@RequestBody Payouts.Payout payout) {
        jdbc.update("INSERT INTO payout VALUES (?, ?)", payout.merchant(), payout.cents());
    }
}
