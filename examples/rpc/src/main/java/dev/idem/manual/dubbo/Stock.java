package dev.idem.manual.dubbo;

public interface Stock {

    int reserve(String sku, int quantity);
}
