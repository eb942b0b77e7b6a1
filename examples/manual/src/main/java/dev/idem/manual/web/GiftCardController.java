package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import java.io.UnsupportedEncodingException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class GiftCardController {

    private final JdbcTemplate jdbc;

    public GiftCardController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/gift-cards")
    @Idempotent
    @Transactional
    public void write(HttpServletRequest request) throws UnsupportedEncodingException {
        request.setCharacterEncoding("GBK");
        jdbc.update("INSERT INTO gift_card VALUES (?)", request.getParameter("greeting"));
    }
}
