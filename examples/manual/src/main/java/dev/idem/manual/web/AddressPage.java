package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.BindingResult;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;

@Controller
public class AddressPage {

    public record Address(@NotBlank String street) {}

    private final JdbcTemplate jdbc;

    public AddressPage(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @GetMapping("/addresses")
    public String form() {
        return "address";
    }

    @PostMapping("/addresses")
    @Idempotent(onDuplicate = Idempotent.OnDuplicate.REPLAY)
    @Transactional
    public String add(@Valid Address address, BindingResult errors) {
        if (errors.hasErrors()) {
            return "address";
        }
        jdbc.update("INSERT INTO address VALUES (?)", address.street());
        return "redirect:/addresses";
    }
}
