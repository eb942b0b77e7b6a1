package dev.idem.rpc.dubbo;

public interface Stock {

    int reserve(String sku, int quantity);
}
