"""A small shop's functions, and tasks that each need two or more of their calls. Written for this project."""

TOOLS = '''
ORDERS = {
    "A-17": ("Mira", "lamp", 3),
    "B-42": ("Tomas", "kettle", 7),
    "C-08": ("Yuki", "chair", 4),
    "D-55": ("Mira", "chair", 6),
}
PRODUCTS = {"lamp": (23, 41, 2), "kettle": (37, 12, 3), "chair": (58, 86, 9)}
CUSTOMERS = {
    "Mira": ("Porto", "m.s@example.com"),
    "Tomas": ("Brno", "tk7@example.com"),
    "Yuki": ("Sendai", "y3@example.com"),
}

def order_customer(order_id: str) -> str:
    """The name of the customer who placed an order."""
    return ORDERS[order_id][0]

def order_product(order_id: str) -> str:
    """The name of the product in an order."""
    return ORDERS[order_id][1]

def order_quantity(order_id: str) -> int:
    """How many units an order is for."""
    return ORDERS[order_id][2]

def product_price(product: str) -> int:
    """The price of one unit of a product, in euros."""
    return PRODUCTS[product.lower()][0]

def product_stock(product: str) -> int:
    """How many units of a product are in stock."""
    return PRODUCTS[product.lower()][1]

def product_weight(product: str) -> int:
    """The weight of one unit of a product, in kilograms."""
    return PRODUCTS[product.lower()][2]

def customer_city(name: str) -> str:
    """The city where a customer lives."""
    return CUSTOMERS[name.title()][0]

def customer_email(name: str) -> str:
    """A customer's email address."""
    return CUSTOMERS[name.title()][1]

def delivery_days(city: str) -> int:
    """How many days a delivery to a city takes."""
    return {"Porto": 13, "Brno": 16, "Sendai": 29}[city.title()]

def shipping_cost(kilograms: float) -> float:
    """The cost of shipping a parcel of some weight, in euros."""
    return 5 + 14 * kilograms

def euros_to_yen(euros: float) -> float:
    """Convert euros to yen."""
    return euros * 163

def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b

def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b
'''

# Each task, and what its answer must hold. None of these can be guessed.
TASKS = {
    "In which city does the customer who placed order B-42 live?": ["Brno"],
    "What is the email address of the customer who placed order C-08?": ["y3@example.com"],
    "What is the price in euros of one unit of the product in order D-55?": [58],
    "How many days does a delivery take to the city where the customer Yuki lives?": [29],
    "What is the price of one kettle in yen?": [6031],
    "How much does it cost to ship one chair?": [131],
    "How many units of lamp and how many units of kettle are in stock? Give both numbers.": [41, 12],
    "What do one lamp and one chair cost together, in euros?": [81],
    "How many days does the delivery of order A-17 to its customer's city take?": [13],
    "What is the total price of order B-42 in euros?": [259],
}
