package dev.idem.manual.recipes.tenants;

import java.time.YearMonth;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

@RestController
class InvoiceController {

    private final Invoices invoices;

    InvoiceController(Invoices invoices) {
        this.invoices = invoices;
    }

    @PostMapping("/invoices/{month}")
    Invoices.Invoice issue(@RequestHeader("Tenant-Id") String tenant, @PathVariable YearMonth month) {
        return invoices.issue(tenant, month);
    }
}
