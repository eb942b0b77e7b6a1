package dev.idem.it.mappers;

public interface Tickets extends org.springframework.data.jpa.repository.JpaRepository<Ticket, String> {

    long countBySeat(String seat);
}
