package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.URI;
import java.util.concurrent.Callable;
import org.springframework.context.annotation.Import;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.View;

/** The ways in which a handler can answer. Most take their key from the header. */
@RestController
@Import(Envelope.class)
public class Responses extends Neighbour {

    public static final String HAS_WRITTEN = "handler has written its response";

    @PostMapping("/responseEntity")
    @Idempotent
    @Transactional
    public ResponseEntity<Receipt> responseEntity(@RequestBody Order order) throws IOException {
        return ResponseEntity.created(URI.create("/orders/" + order.id())).body(work.run(order));
    }

    @PostMapping("/responseStatus")
    @Idempotent
    @Transactional
    @ResponseStatus(HttpStatus.CREATED)
    public Receipt responseStatus(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/servletResponse")
    @Idempotent
    @Transactional
    public void servletResponse(@RequestBody Order order, HttpServletResponse response) throws IOException {
        response.setHeader("Order-Id", order.id());
        response.setContentType("text/plain");
        response.getOutputStream().print(work.run(order).text());
        Call.record(HAS_WRITTEN);
    }

    @PostMapping("/bodyAdvice")
    @Idempotent
    @Transactional
    @Envelope.Wanted
    @Has(Trait.PLAIN_HANDLER)
    public Receipt bodyAdvice(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/bodyAdviceWithAspect")
    @Idempotent
    @Advised.High(Advised.Action.CHANGES_RESULT)
    @Transactional
    @Envelope.Wanted
    public Receipt bodyAdviceWithAspect(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/redirect")
    @Idempotent
    @Transactional
    public ModelAndView redirect(@RequestBody Order order) throws IOException {
        work.run(order);
        return new ModelAndView("redirect:/orders/" + order.id());
    }

    @PostMapping("/page")
    @Idempotent
    @Transactional
    public ModelAndView page(@RequestBody Order order) throws IOException {
        Receipt receipt = work.run(order);
        View page = (model, request, response) -> {
            Call.record("view is rendered");
            response.setContentType("text/html");
            response.getWriter().write(receipt.text());
        };
        return new ModelAndView(page);
    }

    @PostMapping("/callable")
    @Idempotent(key = KEY)
    @Has(Trait.NO_TRANSACTION)
    public Callable<Receipt> callable(@RequestBody Order order) {
        return () -> inner.joining(() -> work.run(order));
    }

    @PostMapping("/optionalKeyIsAbsent")
    @Idempotent(from = Idempotent.From.TOKEN, required = false)
    @Transactional
    @Has(Trait.NO_KEY)
    public Receipt optionalKeyIsAbsent(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
