package dev.idem.manual.recipes.form;

import dev.idem.IdemException;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Email;
import jakarta.validation.constraints.Min;
import jakarta.validation.constraints.NotBlank;
import java.util.Locale;
import java.util.Map;
import org.springframework.http.HttpStatusCode;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.GeneratedKeyHolder;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.BindingResult;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.ModelAndView;

@Controller
class PreorderController {

    public record Preorder(
            @NotBlank @Email String email, @Min(1) int quantity) {}

    private final JdbcClient jdbc;

    PreorderController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @GetMapping("/preorder")
    ModelAndView form() {
        return new ModelAndView("preorder", Map.of("preorder", new Preorder("", 1)));
    }

    @PostMapping("/preorder")
    @Idempotent(from = Idempotent.From.TOKEN, onDuplicate = Idempotent.OnDuplicate.REPLAY, anonymous = true)
    @Transactional
    String submit(@Valid Preorder preorder, BindingResult errors) {
        if (errors.hasErrors()) {
            return "preorder";
        }
        var keys = new GeneratedKeyHolder();
        jdbc.sql("INSERT INTO preorders (email, quantity) VALUES (?, ?)")
                .params(preorder.email(), preorder.quantity())
                .update(keys, "id");
        return "redirect:/preorder/thanks?number=" + keys.getKey();
    }

    @GetMapping("/preorder/thanks")
    ModelAndView thanks(@RequestParam long number) {
        return new ModelAndView("notice", Map.of("text", "Thank you. Your pre-order has the number " + number + "."));
    }

    @ExceptionHandler
    ModelAndView rejected(IdemException rejection, Locale locale) {
        return new ModelAndView(
                "notice", Map.of("text", rejection.userMessage(locale)), HttpStatusCode.valueOf(rejection.status()));
    }
}
