package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class ReviewController {

    public record Review(String sku, String text) {}

    private final JdbcTemplate jdbc;

    public ReviewController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/reviews")
    @Idempotent(ignore = "meta.sentAt")
    @Transactional
    public void add(@RequestBody Review review) {
        jdbc.update("INSERT INTO review VALUES (?, ?)", review.sku(), review.text());
    }

    @PostMapping("/signed-reviews")
    @Idempotent(content = "#review")
    @Transactional
    public void addSigned(@RequestBody Review review) {
        jdbc.update("INSERT INTO review VALUES (?, ?)", review.sku(), review.text());
    }
}
