package dev.idem.shop.payment;

import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import jakarta.validation.constraints.Size;
import org.jspecify.annotations.Nullable;

record Payment(
        @NotBlank String orderNo,
        @Positive long amount,
        @Nullable @Size(max = 32) String card) {}
