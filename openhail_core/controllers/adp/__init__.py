"""`adp`: matching on learnt values. It uses only the public interface, so copy it freely."""
