package dev.idem.manual.reference;

import dev.idem.TokenService;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Issues and spends tokens in its own code. */
@Service
class Reviews {

    private final TokenService tokens;
    private final JdbcTemplate jdbc;

    Reviews(TokenService tokens, JdbcTemplate jdbc) {
        this.tokens = tokens;
        this.jdbc = jdbc;
    }

    public String startReview(String customer) {
        return tokens.createToken(customer);
    }

    @Transactional
    public void submitReview(String customer, String token, String text) {
        tokens.validateAndConsumeToken(token, customer);
        jdbc.update("INSERT INTO reviews VALUES (?, ?)", customer, text);
    }
}
